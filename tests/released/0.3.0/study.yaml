name: kept
seeds: [0]
experiments:
  - name: decisions
    datasets: [home]
    partitions: [natural]
    clients: [sites]
    models: [blend, tabm, mlp-masked, solo]
  - name: classes
    datasets: [clinic]
    clients: [2]
    models: [glm, tabnet-fedsgd, gbdt-tuned]
  - name: frameworks
    datasets: [stay]
    clients: [2]
    models: [glm, on-flower, on-fedtree]
models:
  blend: {members: [gbdt, glm]}
  gbdt: {rounds: 2, depth: 2, row_share: 0.8, gradient_bits: 8, label: Boosting}
  tabm: {rounds: 2, hidden: [4], k: 2, bins: 3}
  mlp-masked: {type: mlp, rounds: 2, hidden: [4], secure_aggregation: true, update_bits: 8, encoding: piecewise, bins: 3, dropout: 0.1, keep: last}
  solo: {type: glm, algorithm: solo}
  tabnet-fedsgd: {type: tabnet, algorithm: fedsgd, rounds: 2, n_d: 2, n_a: 2, n_steps: 1}
  gbdt-tuned: {type: gbdt, rounds: 2, search: {depth: [1, 2]}, trials: 2}
  on-flower: {type: mlp, rounds: 2, hidden: [4], framework: flower}
  on-fedtree: {type: gbdt, rounds: 2, depth: 2, framework: fedtree}
datasets:
  home:
    path: visits.csv
    target: outcome
    task: classification
    values: {outcome: {transfer: stay}}
    client_column: hospital
    weight_column: age
    subgroups: [ward]
    threshold: {sensitivity: 0.9}
    drop: [patient, days]
  clinic: {path: visits.csv, target: outcome, task: classification, drop: [patient, days]}
  stay: {path: visits.csv, target: days, task: regression, group_column: patient, drop: [outcome]}

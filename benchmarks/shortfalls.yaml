# Why paper-lite falls short of some published cells, on its own splits.
# See docs/results/reproduction.md.
name: shortfalls
seeds: [0]

experiments:
  - {name: forest, datasets: [forest], models: [gbdt-fast, xgb-pooled]}
  - {name: synthetic, datasets: [synthetic], models: [tabnet-wide, tabnet-pooled, rf-deep, linear]}
  - {name: small, datasets: [heart, abalone, price], models: [tabnet], seeds: [0, 1, 2]}
  - name: two-classes
    table: skew
    datasets: [heart, adult, agaricus]
    partitions: [dirichlet-0.5, labels-1]
    models: &remedies [mlp-sgd, resnet-layer-sgd]
  - {name: digits, table: skew, datasets: [femnist], partitions: [labels-1, labels-2, labels-3], models: *remedies}
  - {name: thirty, table: skew, datasets: [synthetic], partitions: [dirichlet-0.5, labels-2, labels-3], models: *remedies}
  - {name: tabnet-heart, table: tabnet, datasets: [heart, agaricus], partitions: [dirichlet-0.5, labels-1], models: [tabnet-layer]}
  - {name: tabnet-digits, table: tabnet, datasets: [femnist], partitions: [dirichlet-0.5, labels-3], models: [tabnet-layer]}
  - name: algorithms-adult
    table: algorithms
    datasets: [adult]
    partitions: [dirichlet-0.5, labels-1]
    models: &algorithms [fedavg, fedavg-sgd, fedprox, fedadam, scaffold, fednova]
  - {name: algorithms-digits, table: algorithms, datasets: [femnist], partitions: [labels-2], models: *algorithms}

datasets:
  femnist: {rows: 12518}
  forest: {rows: 40000}
  synthetic: {rows: 40000}

models:
  gbdt-fast: {type: gbdt, rounds: 300, patience: 20, learning_rate: 0.3, depth: 7}
  xgb-pooled: {type: xgb, algorithm: centralised, rounds: 200, patience: 20}
  rf-deep: {type: rf, bins: 32, depth: 16}
  linear: {rounds: 50, patience: 20}
  tabnet: {rounds: 150, patience: 50}
  tabnet-wide: {type: tabnet, rounds: 50, batch_size: 128, n_d: 24, n_a: 24}
  tabnet-pooled: {type: tabnet, algorithm: centralised, rounds: 5, batch_size: 128}
  tabnet-layer: {type: tabnet, norm: layer, rounds: 50, patience: 20}
  mlp-sgd: &sgd {type: mlp, optimizer: sgd, learning_rate: 0.05, rounds: 50, patience: 20}
  resnet-layer-sgd: {<<: *sgd, type: resnet, norm: layer}

  # F-MLP under each algorithm, with an equal search on the partition where it is scored.
  fedavg: &adam
    type: mlp
    rounds: 30
    trials: 6
    tune_on: each
    search: &adam-rates {learning_rate: {low: 0.0003, high: 0.03, log: true}}
  fedprox: {<<: *adam, algorithm: fedprox, search: {<<: *adam-rates, mu: {low: 0.001, high: 1, log: true}}}
  fedadam: {<<: *adam, algorithm: fedadam, search: {<<: *adam-rates, server_learning_rate: {low: 0.001, high: 0.1, log: true}}}
  fedavg-sgd: &searched-sgd {<<: *adam, optimizer: sgd, search: {learning_rate: {low: 0.005, high: 0.5, log: true}}}
  scaffold: {<<: *searched-sgd, algorithm: scaffold}
  fednova: {<<: *searched-sgd, algorithm: fednova}

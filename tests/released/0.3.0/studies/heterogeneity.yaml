# Tang's comparison of XGBoost with a deep network, on two clients with unequal labels and epochs.
# docs/results/findings.md has the results.
name: heterogeneity
description: >-
  Tang's experiments with two workers and 10 rounds. The paper's telecom data is not public, so
  forest stands in for it. The paper gives neither its network nor its optimiser: this is F-MLP with
  SGD, which FedNova needs.
seeds: [0, 1, 2]

experiments:
  - name: data # Tang's Table 1: strong, moderate and no skew
    datasets: [forest]
    partitions: [groups-1, groups-0.85, iid]
    clients: [2]
    models: [fedavg, fednova, centralised, xgb]
  - name: devices # Tang's Table 2: the clients' local epochs differ
    datasets: [forest]
    partitions: [groups-0.85]
    clients: [2]
    models: [fedavg-pair, fednova-pair]

models:
  xgb: {rounds: 10, learning_rate: 0.3} # the library's own default rate
  centralised:
    <<: &net {type: mlp, rounds: 10, optimizer: sgd, learning_rate: 0.05, batch_size: 128}
    algorithm: centralised
  fedavg: {<<: *net, sweep: {local_epochs: [1, 5, 10]}}
  fednova: {<<: *net, algorithm: fednova, sweep: {local_epochs: [1, 5, 10]}}
  fedavg-pair:
    <<: *net
    sweep: &pairs {local_epochs: [[5, 5], [1, 10], [10, 1], [1, 20], [20, 1], [25, 1], [50, 1]]}
  fednova-pair: {<<: *net, algorithm: fednova, sweep: *pairs}

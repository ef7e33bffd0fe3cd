# The algorithms for non-IID data, compared with the trees and the baselines.
# docs/results/findings.md has the results.
name: non-iid
description: >-
  Algorithms for non-IID data on F-ResNet, whose BatchNorm gives every method something to work
  with. Each method has a search of 10 trials on the partition where it is scored.
seeds: [0, 1, 2]

experiments:
  - name: label-skew
    datasets: [adult, digits]
    partitions: [dirichlet-0.5, labels-1]
    clients: [10]
    models: &all
      [resnet, fedprox, moon, fedavgm, fedadam, fedyogi, fedavg-sgd, scaffold, fednova, layer-norm,
       gbdt, rf, xgb, centralised,
       fedbn, partialfed, partialfed-adaptive, per-fedavg, fedrep, adcol, finetune, solo, gbdt-solo]
  - name: feature-skew
    datasets: [digits]
    partitions: [noise-1]
    clients: [10]
    models: *all
  - name: natural-skew
    datasets: [heart-hospitals]
    partitions: [natural]
    clients: [sites]
    models: *all
  - name: many-clients # for the networks, a fifth of the clients train in each round
    datasets: [adult]
    partitions: [dirichlet-0.5]
    clients: [50, 100]
    models: [fedavg-part, fedprox-part, moon-part, fedavg-sgd-part, scaffold-part, gbdt, solo]

# Every network searches its learning rate, together with its algorithm's own settings.
models:
  resnet: &net
    type: resnet
    rounds: 50
    <<: &budget {trials: 10, tune_on: each}
    search: &adam {learning_rate: {low: 0.0003, high: 0.03, log: true}}
  fedprox: &prox
    <<: *net
    algorithm: fedprox
    search: {<<: *adam, mu: {low: 0.001, high: 1, log: true}}
  moon: &moon
    <<: *net
    algorithm: moon
    search: &contrast {<<: *adam, mu: {low: 0.1, high: 10, log: true}}
  fedavgm:
    <<: *net
    algorithm: fedavgm
    search: {<<: *adam, server_momentum: {low: 0.1, high: 0.95}}
  fedadam: &adaptive
    <<: *net
    algorithm: fedadam
    search: {<<: *adam, server_learning_rate: {low: 0.001, high: 0.1, log: true}}
  fedyogi: {<<: *adaptive, algorithm: fedyogi}
  # SCAFFOLD and FedNova are derived for SGD, so FedAvg with SGD is their baseline.
  fedavg-sgd: &sgd
    <<: *net
    optimizer: sgd
    search: {learning_rate: {low: 0.005, high: 0.5, log: true}}
  scaffold: {<<: *sgd, algorithm: scaffold}
  fednova: {<<: *sgd, algorithm: fednova}
  layer-norm: {<<: *net, norm: layer}
  centralised: {<<: *net, algorithm: centralised, patience: 10}

  fedbn: {<<: *net, algorithm: fedbn}
  partialfed: {<<: *net, algorithm: partialfed}
  partialfed-adaptive: {<<: *net, algorithm: partialfed, personal_layers: adaptive}
  per-fedavg:
    <<: *net
    algorithm: per-fedavg
    search: {<<: *adam, adaptation_rate: {low: 0.001, high: 0.1, log: true}}
  fedrep: {<<: *net, algorithm: fedrep, search: {<<: *adam, head_epochs: [1, 3, 10]}}
  adcol: {<<: *net, algorithm: adcol, search: *contrast}
  finetune: {<<: *net, algorithm: finetune, search: {<<: *adam, finetune_epochs: [1, 3, 10]}}
  solo: {<<: *net, algorithm: solo}

  gbdt: &boosting
    <<: *budget
    search: {learning_rate: {low: 0.03, high: 0.5, log: true}, depth: {low: 2, high: 8}}
  xgb: *boosting
  gbdt-solo: {<<: *boosting, type: gbdt, algorithm: solo}
  rf: {<<: *budget, search: {depth: {low: 6, high: 16}, min_leaf_rows: [1, 3, 10]}}

  fedavg-part: {<<: *net, participation: 0.2}
  fedprox-part: {<<: *prox, participation: 0.2}
  moon-part: {<<: *moon, participation: 0.2}
  fedavg-sgd-part: {<<: *sgd, participation: 0.2}
  scaffold-part: {<<: *sgd, participation: 0.2, algorithm: scaffold}

# The tables from Qinbin Li's talk on FedTree, and the cost of differential privacy.
# docs/results/fedtree.md has the results.
name: fedtree
description: >-
  FedTree's comparison of centralised, horizontal and vertical boosting for two parties, with the
  settings that we presume its talk used, and AUC against epsilon on Adult. To save time, mnist
  has 10,000 rows, 20 rounds and 32 bins, and the Paillier runs have FedTree's key of 512 bits, which
  protects nothing, and 1 to 5 rounds except on breast. Their scores are therefore lower: at equal
  rounds, Paillier changes no prediction.
seeds: [0]
metric: auc

experiments:
  - name: horizontal
    table: talk
    datasets: &sets [breast, a9a, cod-rna, mnist, abalone]
    models: [xgb-centralised, gbdt, gbdt-secure, gbdt-solo, gbdt-fel]
    clients: [2]
  - name: vertical
    table: talk
    datasets: *sets
    partitions: [vertical]
    models: [gbdt, gbdt-paillier, gbdt-solo]
    clients: [2]
  - name: epsilon
    datasets: [adult]
    models: [gbdt, private, private-laplace]
    seeds: [0, 1]

datasets:
  mnist: {rows: 10000}

models:
  gbdt: &presumed
    type: gbdt
    rounds: 50
    patience: null
    depth: 6
    learning_rate: 0.1
    per_dataset:
      mnist: {rounds: 20, bins: 32}
  xgb-centralised: {<<: *presumed, type: xgb, algorithm: centralised}
  gbdt-secure: {<<: *presumed, secure_aggregation: true}
  gbdt-solo: {<<: *presumed, algorithm: solo}
  gbdt-fel: {<<: *presumed, algorithm: fel}
  gbdt-paillier:
    <<: *presumed
    encryption: paillier
    key_bits: 512
    per_dataset:
      a9a: {rounds: 2}
      cod-rna: {rounds: 2}
      mnist: {rounds: 1, bins: 32}
      abalone: {rounds: 5}
  private: &private
    type: gbdt
    secure_aggregation: true
    sweep: {epsilon: [0.001, 0.01, 0.1, 0.3, 1, 10]}
    bounds: # treated as public
      age: [0, 100]
      fnlwgt: [0, 1500000]
      education-num: [1, 16]
      capital-gain: [0, 100000]
      capital-loss: [0, 5000]
      hours-per-week: [0, 100]
  private-laplace: {<<: *private, mechanism: laplace} # the talk's mechanism

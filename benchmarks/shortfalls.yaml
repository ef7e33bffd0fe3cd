# Why paper-lite falls short of some published cells, on its own splits.
# See docs/results/reproduction.md.
name: shortfalls
seeds: [0]

experiments:
  - {name: forest, datasets: [forest], models: [gbdt-fast, xgb-pooled]}
  - {name: synthetic, datasets: [synthetic], models: [tabnet-wide, rf-deep]}
  - {name: small, datasets: [abalone, price], models: [tabnet], seeds: [0, 1, 2]}
  - name: two-classes
    table: skew
    datasets: [heart, adult, agaricus]
    partitions: [labels-1]
    models: &remedies [mlp-sgd, resnet-layer-sgd]
  - {name: digits, table: skew, datasets: [femnist], partitions: [labels-2, labels-3], models: *remedies}
  - {name: thirty, table: skew, datasets: [synthetic], partitions: [dirichlet-0.5, labels-3], models: *remedies}
  - name: tabnet-two-classes
    table: tabnet
    datasets: [heart, adult, agaricus]
    partitions: [dirichlet-0.5, labels-1]
    models: &tabnets [tabnet-layer, tabnet-fedsgd]
  - {name: tabnet-digits, table: tabnet, datasets: [femnist], partitions: [dirichlet-0.5, labels-1, labels-2, labels-3], models: *tabnets}
  - {name: tabnet-thirty, table: tabnet, datasets: [synthetic], partitions: [dirichlet-0.5, labels-3], models: *tabnets}

datasets:
  femnist: {rows: 6000}
  forest: {rows: 20000}
  synthetic: {rows: 20000}

models:
  gbdt-fast: {type: gbdt, rounds: 300, patience: 20, learning_rate: 0.3, depth: 7}
  xgb-pooled: {type: xgb, algorithm: centralised, rounds: 200, patience: 20}
  rf-deep: {type: rf, bins: 32, depth: 16}
  tabnet: {rounds: 150, patience: 50}
  tabnet-wide: {type: tabnet, rounds: 50, batch_size: 128, n_d: 24, n_a: 24}
  tabnet-layer: {type: tabnet, norm: layer, optimizer: sgd, learning_rate: 0.2, rounds: 30, patience: 20}
  tabnet-fedsgd: {type: tabnet, algorithm: fedsgd, rounds: 400, batch_size: 512}
  mlp-sgd: &sgd {type: mlp, optimizer: sgd, learning_rate: 0.05, rounds: 50, patience: 20}
  resnet-layer-sgd: {<<: *sgd, type: resnet, norm: layer}

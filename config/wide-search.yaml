# A wider search for config/paper.yaml, with the same number of trials:
#   fedtab run paper wide-search
# The paper's Table II limits the learning rate of trees to 0.01 and their depth to 7.
# A setting that is not named here keeps the choices of Table II.
name: paper-wide
description: >-
  The grid of Lindskog and Prehofer's benchmark, with a search over a wider space than their
  Table II.

models:
  mlp: &network
    search:
      learning_rate: {low: 0.0003, high: 0.03, log: true}
      batch_size: &batches [16, 32, 64, 128, 256]
      hidden: [[64], [64, 64], [64, 64, 64], [128, 128], [256, 256], [256, 256, 256]]
  resnet: *network
  tabnet:
    search:
      learning_rate: {low: 0.001, high: 0.1, log: true}
      batch_size: *batches
      n_d: &widths [8, 16, 32, 64]
      n_a: *widths
      n_steps: {low: 1, high: 6}
      gamma: {low: 1, high: 2}
      norm_momentum: {low: 0.01, high: 0.5, log: true}
  rf:
    search:
      depth: {low: 3, high: 16}
      column_share: {low: 0.05, high: 1, log: true}
      min_leaf_rows: {low: 1, high: 20, log: true}
  gbdt:
    search: &boosting
      learning_rate: {low: 0.01, high: 0.5, log: true}
      depth: {low: 2, high: 10}
      l2: {low: 0.1, high: 30, log: true}
      min_child_weight: {low: 0.01, high: 30, log: true}
  xgb: {search: *boosting}

  # The paper has none of these, so they run only if an experiment of yours names them.
  gbdt-sampled:
    type: gbdt
    search:
      <<: *boosting
      row_share: {low: 0.5, high: 1}
      column_share: {low: 0.3, high: 1}
  glm:
    search:
      l2: {low: 0.01, high: 1000, log: true}
      l2_pieces: {low: 0.01, high: 10000, log: true}
      bins: [4, 8, 16, 32]
  tabm:
    search:
      learning_rate: {low: 0.0005, high: 0.005, log: true}
      dropout: {low: 0, high: 0.4}
      weight_decay: {low: 0.0001, high: 0.1, log: true}
      hidden: [[64, 64], [128], [128, 128], [128, 128, 128], [256, 256]]
      bins: [8, 16, 32]
  mlp-fedsgd:
    type: mlp
    algorithm: fedsgd
    encoding: piecewise
    search:
      learning_rate: {low: 0.001, high: 0.02, log: true}
      batch_size: [512, 1024, 2048, 4096]
      bins: [8, 16, 32, 64]
      hidden: [[64, 64, 64], [128, 128], [256, 256]]
      dropout: [0, 0.1, 0.2]
      weight_decay: [0, 0.01, 0.1]

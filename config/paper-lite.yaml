# The tables and figures of config/paper.yaml at a fraction of the cost.
# docs/results/reproduction.md lists what is reduced. To run only one part, name its table:
#   fedtab run paper-lite results/paper-lite/tables/scores-iid.md
name: paper-lite
description: >-
  Lindskog and Prehofer's benchmark, reduced. The four small sets have three seeds and a short
  search. The six large ones have one seed, built-in settings and fewer rounds; forest, Synthetic
  and FEMNIST also have fewer rows. As in the paper, F-RF runs on iid clients only.
seeds: [0, 1, 2]

experiments:
  - name: iid-small # Tables III and IV
    table: iid
    datasets: &small [heart, abalone, price, wine]
    models: &six [mlp, resnet, tabnet, rf, gbdt, xgb]
  - name: iid-large
    table: iid
    datasets: &large [adult, agaricus, femnist, forest, synthetic, cali]
    models: *six
    seeds: [0]
  - name: label-skew-small # Table V
    table: label-skew
    datasets: [heart]
    partitions: [dirichlet-0.5, labels-1]
    models: &five [mlp, resnet, tabnet, gbdt, xgb]
  - name: label-skew-binary
    table: label-skew
    datasets: [adult, agaricus]
    partitions: [dirichlet-0.5, labels-1]
    models: *five
    seeds: [0]
  - name: label-skew-multiclass
    table: label-skew
    datasets: [femnist, forest, synthetic]
    partitions: [dirichlet-0.5, labels-1, labels-2, labels-3]
    models: *five
    seeds: [0]
  - name: skew-small # Table VI
    table: feature-and-quantity-skew
    datasets: *small
    partitions: [noise-0.1, quantity-0.5]
    models: *five
  - name: feature-skew-large # agaricus has no numeric column to add noise to
    table: feature-and-quantity-skew
    datasets: [adult, femnist, forest, synthetic, cali]
    partitions: [noise-0.1]
    models: *five
    seeds: [0]
  - name: quantity-skew-large
    table: feature-and-quantity-skew
    datasets: *large
    partitions: [quantity-0.5]
    models: *five
    seeds: [0]
  - name: clients-small # Figures 3 to 6
    table: clients
    datasets: [heart]
    models: *five
    clients: &clients [3, 10, 50]
  - name: clients-large
    table: clients
    datasets: [adult, femnist, synthetic]
    models: *five
    clients: *clients
    seeds: [0]

datasets:
  femnist: {rows: 12518}
  forest: {rows: 40000}
  synthetic: {rows: 40000}

# The searches cover the paper's Table II, without its batch sizes of 8 and 16. They also try the
# built-in learning rates and depth, which for FedTab and the trees are not in that table.
models:
  mlp: &network
    rounds: 50
    patience: 20
    per_dataset:
      adult: &short {rounds: 30}
      agaricus: *short
      heart: &heart-network
        rounds: 150
        trials: 5
        search: &network-space
          learning_rate: [0.001, 0.005, 0.01]
          batch_size: &batches [32, 64, 128]
          hidden: [[50, 50, 50], [60, 60, 60], [70, 70, 70], [80, 80, 80], [90, 90, 90]]
      price: *heart-network
      abalone: &wine-network {rounds: 60, trials: 5, search: *network-space}
      wine: *wine-network
  resnet: *network
  tabnet:
    rounds: 50
    patience: 20
    per_dataset:
      adult: *short
      agaricus: *short
      cali: &large-batches {batch_size: 128}
      forest: *large-batches
      synthetic: *large-batches
      heart: &heart-tabnet
        rounds: 150
        trials: 5
        search: &tabnet-space
          learning_rate: [0.001, 0.005, 0.01, 0.02]
          batch_size: *batches
          n_d: [8, 16, 24]
          n_a: [8, 16, 24]
          n_steps: [2, 3, 4]
          gamma: [1.2, 1.3, 1.5, 1.8]
          norm_momentum: [0.01, 0.05, 0.1, 0.2]
      price: *heart-tabnet
      abalone: &wine-tabnet {rounds: 60, trials: 5, search: *tabnet-space}
      wine: *wine-tabnet
  rf:
    per_dataset:
      femnist: {bins: 32}
      synthetic: {bins: 32}
      heart: &forest-search {trials: 5, search: {depth: [3, 4, 5, 6, 7, 12]}}
      price: *forest-search
      abalone: *forest-search
      wine: *forest-search
  gbdt: &boosting
    rounds: 300
    patience: 20
    per_dataset:
      femnist: {rounds: 80, bins: 32}
      forest: {rounds: 200}
      synthetic: {rounds: 80, bins: 32}
      heart: &boosting-search
        trials: 5
        search: {learning_rate: [0.001, 0.005, 0.01, 0.1], depth: [3, 4, 5, 6, 7]}
      price: *boosting-search
      abalone: *boosting-search
      wine: *boosting-search
  xgb: *boosting

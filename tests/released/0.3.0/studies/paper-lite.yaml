# The tables and figures of config/paper.yaml at a fraction of the cost.
# docs/results/reproduction.md lists what is reduced. To run only one part, name its table:
#   fedtab run paper-lite results/paper-lite/tables/scores-iid.md
name: paper-lite
description: >-
  Lindskog and Prehofer's benchmark, reduced, with three seeds. The four small sets have a short
  search. The six large ones have built-in settings and fewer rounds; forest, Synthetic and FEMNIST
  also have fewer rows. As in the paper, F-RF runs on iid clients only. Four models that the paper
  lacks have a table of their own.
seeds: [0, 1, 2]

experiments:
  - name: iid # Tables III and IV
    datasets: &ten [heart, abalone, price, wine, adult, agaricus, femnist, forest, synthetic, cali]
    models: [mlp, resnet, tabnet, rf, gbdt, xgb]
  - name: label-skew-binary # Table V
    table: label-skew
    datasets: [heart, adult, agaricus]
    partitions: [dirichlet-0.5, labels-1]
    models: &five [mlp, resnet, tabnet, gbdt, xgb]
  - name: label-skew-multiclass
    table: label-skew
    datasets: [femnist, forest, synthetic]
    partitions: [dirichlet-0.5, labels-1, labels-2, labels-3]
    models: *five
  - name: feature-skew # Table VI; agaricus has no numeric column to add noise to
    table: feature-and-quantity-skew
    datasets: [heart, abalone, price, wine, adult, femnist, forest, synthetic, cali]
    partitions: [noise-0.1]
    models: *five
  - name: quantity-skew
    table: feature-and-quantity-skew
    datasets: *ten
    partitions: [quantity-0.5]
    models: *five
  - name: clients # Figures 3 to 6; F-XGB would repeat F-GBDT
    datasets: [heart, adult, femnist, synthetic]
    models: [mlp, resnet, tabnet, gbdt]
    clients: [3, 10, 50]
  - name: newer-iid
    table: newer
    datasets: *ten
    models: [gbdt, glm, fedsgd, blend]
  - name: newer-tabm # its steps take eight times as long as F-MLP's
    table: newer
    datasets: [heart, abalone, price, wine, agaricus, cali]
    models: [tabm]
  - name: newer-label-skew # F-GLM is the same under every partition
    table: newer
    datasets: [heart, adult, agaricus, femnist, forest, synthetic]
    partitions: [labels-1]
    models: [gbdt, fedsgd]

datasets:
  femnist: {rows: 6000}
  forest: {rows: 20000}
  synthetic: {rows: 20000}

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

  tabm: {rounds: 60, patience: 20, per_dataset: {agaricus: *short, cali: *short}}
  fedsgd:
    label: F-MLP, FedSGD
    type: mlp
    algorithm: fedsgd
    encoding: piecewise
    hidden: [128, 128]
    dropout: 0.1
    batch_size: 1024
    per_dataset: {femnist: {encoding: standard}}
  blend: {members: [gbdt, fedsgd, glm]}

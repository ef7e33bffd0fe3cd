# All experiments of Lindskog and Prehofer, "A Federated Learning Benchmark on Tabular Data".
name: paper
description: >-
  The grid of Lindskog and Prehofer's benchmark, with a search over their Table II.
  F-RF runs in every experiment; the paper leaves it out after Table III.
seeds: [0, 1, 2, 3, 4]

experiments:
  - name: iid # Tables III and IV
    datasets: [adult, agaricus, femnist, forest, heart, synthetic, abalone, cali, price, wine]
    partitions: [iid]
    models: &all [mlp, resnet, tabnet, rf, gbdt, xgb]
    clients: [10]
  - name: label-skew-binary # Table V
    table: label-skew
    datasets: [adult, agaricus, heart]
    partitions: [dirichlet-0.5, labels-1]
    models: *all
    clients: [10]
  - name: label-skew-multiclass
    table: label-skew
    datasets: [femnist, forest, synthetic]
    partitions: [dirichlet-0.5, labels-1, labels-2, labels-3]
    models: *all
    clients: [10]
  - name: feature-skew # Table VI; agaricus has no numeric column to add noise to
    table: feature-and-quantity-skew
    datasets: [adult, femnist, forest, heart, synthetic, abalone, cali, price, wine]
    partitions: [noise-0.1]
    models: *all
    clients: [10]
  - name: quantity-skew
    table: feature-and-quantity-skew
    datasets: [adult, agaricus, femnist, forest, heart, synthetic, abalone, cali, price, wine]
    partitions: [quantity-0.5]
    models: *all
    clients: [10]
  - name: clients # Figures 3 to 6
    datasets: [heart, adult, femnist, synthetic]
    partitions: [iid]
    models: *all
    clients: [3, 5, 10, 15, 25, 50]

# The searches are the paper's Table II. It gives no number of trials, so each has the default 20.
models:
  mlp: &network
    rounds: 300
    patience: 200
    search:
      learning_rate: &rates [0.001, 0.005, 0.01]
      batch_size: &batches [8, 16, 32, 64, 128]
      hidden: [[50, 50, 50], [60, 60, 60], [70, 70, 70], [80, 80, 80], [90, 90, 90]]
  resnet: *network
  tabnet:
    rounds: 300
    patience: 200
    search:
      learning_rate: *rates
      batch_size: *batches
      n_d: [8, 16, 24]
      n_a: [8, 16, 24]
      n_steps: [2, 3, 4]
      gamma: [1.2, 1.3, 1.5, 1.8]
      norm_momentum: [0.01, 0.05, 0.1, 0.2]
  rf:
    trees: 300
    search: {depth: &depths [3, 4, 5, 6, 7]}
  gbdt: &boosting
    rounds: 300
    patience: 200
    search: {learning_rate: *rates, depth: *depths}
  xgb: *boosting

# The federated candidates that `python -m benchmarks.best_model` sets beside pooled peers.
# The small sets have three seeds and five trials. The large ones have one seed and no search.
name: best-model
seeds: [0, 1, 2]

experiments:
  - name: small
    datasets: [heart, price, abalone, wine]
    models: &small [gbdt, tabm, glm, blend]
  - name: large # with a perceptron for TabM, whose steps take eight times as long
    datasets: [agaricus, adult, cali, forest, synthetic, femnist]
    models: &large [gbdt, mlp, glm, large-blend]
    seeds: [0]
  - name: small-skewed
    datasets: [heart]
    partitions: [dirichlet-0.5]
    models: *small
  - name: large-skewed
    datasets: [agaricus, adult, forest, synthetic, femnist]
    partitions: [dirichlet-0.5]
    models: *large
    seeds: [0]
  - {name: small-pooled, datasets: [heart, price, abalone], models: [tabm-pooled]}
  - {name: large-pooled, datasets: [adult, cali], models: [tabm-pooled], seeds: [0]}

datasets:
  forest: {rows: 20000}
  synthetic: {rows: 20000}
  femnist: {rows: 6000}

models:
  gbdt:
    rounds: 1000
    trials: 5
    search:
      learning_rate: {low: 0.02, high: 0.2, log: true}
      depth: {low: 3, high: 8}
      l2: {low: 0.1, high: 30, log: true}
      row_share: {low: 0.5, high: 1}
      column_share: {low: 0.4, high: 1}
    per_dataset:
      agaricus: &sampled {search: null, row_share: 0.8, column_share: 0.5}
      adult: *sampled
      cali: *sampled
      forest: *sampled
      synthetic: *sampled
      femnist: *sampled
  tabm:
    algorithm: fedsgd
    <<: &network
      trials: 5
      search:
        learning_rate: {low: 0.0005, high: 0.005, log: true}
        weight_decay: {low: 0.0001, high: 0.1, log: true}
        dropout: {low: 0, high: 0.4}
        hidden: [[128], [128, 128], [128, 128, 128]]
    batch_size: 256
    rounds: 2000
  mlp:
    algorithm: fedsgd
    encoding: piecewise
    hidden: [128, 128]
    dropout: 0.1
    batch_size: 1024
    rounds: 2000
    per_dataset: {femnist: {encoding: standard}}
  tabm-pooled:
    type: tabm
    algorithm: centralised
    <<: *network
    batch_size: 256
    rounds: 200
    patience: 16
    per_dataset: {adult: {search: null}, cali: {search: null}}
  blend: {members: [gbdt, tabm, glm]}
  large-blend: {type: blend, members: [gbdt, mlp, glm]}

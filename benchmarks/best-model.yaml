# The federated candidates that `python -m benchmarks.best_model` sets beside pooled peers.
# The small sets have three seeds and five trials. The large ones have one seed and no search.
name: best-model
seeds: [0, 1, 2]

experiments:
  - name: small
    datasets: [heart, price, abalone, wine]
    models: [gbdt, tabm, glm, blend, tabm-pooled]
  - name: large
    datasets: [agaricus, adult, cali, forest, synthetic, femnist]
    models: &federated [gbdt, tabm, glm, blend]
    seeds: [0]
  - {name: large-pooled, datasets: [adult, cali], models: [tabm-pooled], seeds: [0]}
  - name: small-skewed
    datasets: [heart]
    partitions: [dirichlet-0.5]
    models: *federated
  - name: large-skewed
    datasets: [agaricus, adult, forest, synthetic, femnist]
    partitions: [dirichlet-0.5]
    models: *federated
    seeds: [0]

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
    per_dataset:
      agaricus: &steps {search: null, batch_size: 1024}
      adult: *steps
      cali: *steps
      forest: *steps
      synthetic: *steps
      femnist: {<<: *steps, encoding: standard}
  tabm-pooled:
    type: tabm
    algorithm: centralised
    <<: *network
    batch_size: 256
    rounds: 200
    patience: 16
    per_dataset: {adult: {search: null}, cali: {search: null}}
  blend:
    members: [gbdt, tabm, glm]

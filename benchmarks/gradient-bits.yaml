# F-GBDT with and without rounded gradients. docs/results/benchmarks.md has the results.
name: gradient-bits
seeds: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]

experiments:
  - name: small
    datasets: [heart, price, abalone, wine]
    models: &both [gbdt, rounded]
  - name: large
    datasets: [agaricus, adult, cali, forest, synthetic, femnist]
    models: *both
    seeds: [0, 1, 2]

datasets:
  forest: {rows: 20000}
  synthetic: {rows: 20000}
  femnist: {rows: 6000}

models:
  gbdt: {rounds: 100}
  rounded: {type: gbdt, rounds: 100, gradient_bits: 8}

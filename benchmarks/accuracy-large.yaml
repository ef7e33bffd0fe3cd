# The built-in settings on the six larger sets, cut to 100 rounds.
# docs/results/benchmarks.md has the results.
name: accuracy-large
seeds: [0]
experiments:
  - name: iid
    datasets: [agaricus, adult, cali, forest, femnist, synthetic]
    partitions: [iid]
    clients: [10]
models:
  mlp: &short {rounds: 100}
  resnet: *short
  tabnet: *short
  gbdt: *short
  xgb: *short

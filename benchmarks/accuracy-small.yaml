# The built-in settings on the four small sets. docs/results/benchmarks.md has the results.
name: accuracy-small
seeds: [0, 1, 2, 3, 4]
experiments:
  - {name: iid, datasets: [heart, price, abalone, wine], partitions: [iid], clients: [10]}

# The cells of paper-lite that may suffer from its samples, on all rows and with 100 rounds.
# See docs/results/reproduction.md.
name: all-rows
seeds: [0]
experiments:
  - {name: forest, datasets: [forest], models: [mlp, resnet, tabnet]}
  - {name: synthetic, datasets: [synthetic], models: [tabnet, gbdt]}
  - {name: femnist, datasets: [femnist], models: [tabnet]}
models:
  mlp: &short {rounds: 100}
  resnet: *short
  tabnet: *short
  gbdt: {<<: *short, bins: 64}

# Shortens the study non-iid: fedtab run non-iid benchmarks/non-iid-short.yaml
# See docs/results/findings.md.
seeds: [0, 1]
datasets:
  adult: {rows: 3000}
models:
  resnet: &network {trials: 4, rounds: 30}
  fedprox: *network
  moon: *network
  fedavgm: *network
  fedadam: *network
  fedyogi: *network
  fedavg-sgd: *network
  scaffold: *network
  fednova: *network
  layer-norm: *network
  centralised: *network
  fedbn: *network
  partialfed: *network
  partialfed-adaptive: *network
  per-fedavg: *network
  fedrep: *network
  adcol: *network
  finetune: *network
  solo: *network
  gbdt: &trees {trials: 4, rounds: 100, patience: 20}
  xgb: *trees
  gbdt-solo: *trees
  rf: {trials: 4}
  fedavg-part: *network
  fedprox-part: *network
  moon-part: *network
  fedavg-sgd-part: *network
  scaffold-part: *network

# The default study. It needs no network and takes a few minutes.
name: demo
description: >-
  This study is a demonstration: small tables, few rounds and two seeds, so its scores rank nothing.
  To run the paper's benchmark: snakemake all --cores 8 --configfile config/paper.yaml
  (or, once installed: fedtab run paper)
seeds: [0, 1]

experiments:
  - name: iid
    datasets: [cancer, diabetes, synthetic-small]
    partitions: [iid]
    models: [mlp, resnet, tabnet, rf, gbdt, xgb]
    clients: [10]
  - name: label-skew
    datasets: [digits]
    partitions: [iid, labels-2]
    models: [mlp, resnet, tabnet, rf, gbdt, xgb]
    clients: [10, 20]

models:
  mlp: {rounds: 40, learning_rate: 0.005}
  resnet: {rounds: 40, learning_rate: 0.005}
  tabnet: {rounds: 40}
  rf: {trees: 40}
  gbdt: {rounds: 40}
  xgb: {rounds: 40}

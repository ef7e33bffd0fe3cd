# The same models on fedtab and on five other frameworks. docs/results/frameworks.md has the results.
name: frameworks
description: >-
  Flower, NVFlare, pfl, FedTree and FATE beside fedtab, for two clients on the data sets of FedTree's
  talk and on Adult. To save time, mnist has 5,000 rows and few rounds, and the encrypted models have
  1 to 5 rounds and leave out mnist. Their keys of 512 and 1,024 bits protect nothing.
seeds: [0]
metric: auc

experiments:
  - name: networks
    datasets: &sets [adult, breast, a9a, cod-rna, mnist, abalone]
    models: [mlp, mlp-flower, mlp-nvflare, mlp-pfl]
    clients: [2]
  - name: fedprox
    table: networks
    datasets: [adult, a9a]
    models: [fedprox, fedprox-flower]
    clients: [2]
  - name: horizontal
    datasets: *sets
    models: [xgb, xgb-nvflare, gbdt, gbdt-fedtree, secure, secure-fedtree]
    clients: [2]
  - name: bagging # Flower's cannot learn mnist's ten classes
    table: horizontal
    datasets: &no-mnist [adult, breast, a9a, cod-rna, abalone]
    models: [bagging, bagging-flower]
    clients: [2]
  - name: vertical
    datasets: *sets
    partitions: [vertical]
    models: [gbdt, gbdt-fedtree]
    clients: [2]
  - name: encrypted
    table: vertical
    datasets: *no-mnist
    partitions: [vertical]
    models: [paillier-512, paillier-fedtree, paillier-1024, paillier-fate]
    clients: [2]

datasets:
  mnist: {rows: 5000}

# A framework runs all rounds, so fedtab's own models have no patience either.
models:
  mlp: &mlp {type: mlp, rounds: 10, patience: null}
  mlp-flower: {<<: *mlp, framework: flower}
  mlp-nvflare: {<<: *mlp, framework: nvflare}
  mlp-pfl: {<<: *mlp, framework: pfl}
  fedprox: &fedprox {<<: *mlp, algorithm: fedprox}
  fedprox-flower: {<<: *fedprox, framework: flower}

  gbdt: &trees
    type: gbdt
    rounds: 50
    patience: null
    per_dataset: {mnist: {rounds: 3, bins: 32}}
  gbdt-fedtree: {<<: *trees, framework: fedtree}
  secure: &secure {<<: *trees, secure_aggregation: true}
  secure-fedtree: {<<: *secure, framework: fedtree}
  xgb: &xgb {<<: *trees, type: xgb}
  xgb-nvflare: {<<: *xgb, framework: nvflare}
  bagging: &bagging {<<: *xgb, algorithm: bagging}
  bagging-flower: {<<: *bagging, framework: flower}

  paillier-512: &short-key # FedTree's own length
    <<: *trees
    encryption: paillier
    key_bits: 512
    rounds: 1
    per_dataset: {breast: {rounds: 5}, abalone: {rounds: 2}}
  paillier-fedtree: {<<: *short-key, framework: fedtree}
  paillier-1024: &longer-key {<<: *short-key, key_bits: 1024} # FATE's shortest
  paillier-fate: {<<: *longer-key, framework: fate}

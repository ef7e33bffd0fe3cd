# A fedtab study. `fedtab plan` shows what it would do, and `fedtab run` does it.
name: study # everything goes to results/<name>/
seeds: [0, 1, 2] # each seed draws its own test rows; tables give mean ± standard deviation

# An experiment trains every combination of its data sets, partitions, models and client counts.
# A run that two experiments share is trained once.
experiments:
  - name: label-skew
    # These need no download: cancer, diabetes, digits, synthetic-small, synthetic.
    # These are downloaded: adult, agaricus, femnist, forest, heart, heart-hospitals, abalone, cali,
    # price, wine, breast, a9a, cod-rna, mnist, credit.
    datasets: [cancer]
    # How the rows are divided among the clients: iid, labels-K, dirichlet-BETA, groups-SHARE,
    # target-S, noise-SIGMA, quantity-BETA, natural or vertical.
    partitions: [iid, dirichlet-0.5]
    # Also built in: tabm and linear.
    models: [glm, mlp, mlp-fedsgd, resnet, tabnet, rf, gbdt, xgb, blend, glm-solo, glm-centralised]
    clients: [5] # or [sites]: one client for each value of the client_column

# Change a built-in model here, or define a new one with a `type` and name it in an experiment.
models:
  tabnet: {rounds: 100}
  gbdt: {row_share: 0.8, column_share: 0.5}
  mlp-fedsgd: {type: mlp, algorithm: fedsgd, encoding: piecewise}
  blend: {members: [glm, gbdt, mlp]}
  glm-solo: {type: glm, algorithm: solo} # a baseline: each client trains alone
  glm-centralised: {type: glm, algorithm: centralised} # another: all rows are pooled
  # gbdt-shallow: {type: gbdt, depth: 3, learning_rate: 0.05}

# Your own tables: CSV, Excel, Parquet or LIBSVM, or a folder with one file per site. Paths are
# relative to this file. `fedtab init FILE --target COLUMN` writes a whole study for one.
# datasets:
#   clinic:
#     path: visits.csv
#     target: readmitted
#     task: classification # or regression
#     client_column: hospital # for the partition `natural`
#     group_column: patient_id # no patient is in both the training and the test set
#     drop: [notes]

# figures:
#   clients: {width: 7, dpi: 300}

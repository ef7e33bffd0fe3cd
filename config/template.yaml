# A fedtab study. `fedtab plan` shows what it would do, and `fedtab run` does it.
name: study # everything goes to results/<name>/
seeds: [0, 1, 2] # each seed draws its own test rows; tables give mean ± deviation

# Each experiment is a cross product. A run that two of them share is trained once.
experiments:
  - name: label-skew
    # Need no download: cancer, diabetes, digits, synthetic-small, synthetic.
    # Downloaded: adult, agaricus, femnist, forest, heart, heart-hospitals, abalone, cali, price, wine.
    datasets: [cancer]
    # iid, labels-K, dirichlet-BETA, noise-SIGMA, quantity-BETA, natural
    partitions: [iid, dirichlet-0.5]
    models: [mlp, resnet, tabnet, rf, gbdt, xgb]
    clients: [5] # or [sites]: one client for each value of the client_column

# Changes to the built-in models, and variants of them to name in an experiment.
models:
  tabnet: {rounds: 100}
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

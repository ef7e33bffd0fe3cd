# For F-RF, F-GBDT and F-XGB. XGBoost is the release that its collective was tested with.
channels:
  - conda-forge
dependencies:
  - python=3.11
  - numpy>=2.2,<3
  - pydantic>=2.12,<3
  - pyarrow>=18
  - numba>=0.61,<1
  - cryptography>=44
  - gmpy2>=2.2,<3
  - psutil>=6
  - pip
  - pip:
      - optuna==5.1.0
      - xgboost==3.2.0

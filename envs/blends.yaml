# For a blend, whose members may be both trees and networks.
channels:
  - conda-forge
dependencies:
  - python=3.11
  - numpy>=2.2,<3
  - pydantic>=2.12,<3
  - pyarrow>=18
  - numba>=0.61,<1
  - cryptography>=44
  - pip
  - pip:
      - optuna==5.1.0
      - torch==2.13.0
      - pytorch-tabnet==4.1.0
      - xgboost==3.2.0

# For the networks. PyPI's torch can use a GPU even if it was installed on a host without one.
channels:
  - conda-forge
dependencies:
  - python=3.11
  - numpy>=2.2,<3
  - pydantic>=2.12,<3
  - pyarrow>=18
  - cryptography>=44
  - psutil>=6
  - pip
  - pip:
      - optuna==5.1.0
      - torch==2.13.0
      - pytorch-tabnet==4.1.0

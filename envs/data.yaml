# For download, install, preprocess and partition.
channels:
  - conda-forge
dependencies:
  - python=3.11
  - numpy>=2.2,<3
  - pydantic>=2.12,<3
  - pyarrow>=18
  - pandas>=3,<4
  - scikit-learn>=1.6,<2
  - h5py>=3.12,<4
  - pyyaml>=6,<7
  - pooch>=1.8,<2
  - tqdm>=4.66,<5
  - charset-normalizer>=3.4,<4
  - psutil>=6
  - pip
  - pip:
      - clevercsv==0.8.5
      - duckdb==2.0.1
      - liac-arff==2.5.0
      - pyreadstat==1.3.8
      - python-calamine==0.11.0

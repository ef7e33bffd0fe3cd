# The catalogue of data sets. docs/reference/catalogue.md describes them, and
# docs/reference/data.md explains the keys.

# The ten sets of Lindskog and Prehofer's benchmark.
adult:
  task: classification
  target: income
  shape: {rows: 48842, columns: 14, classes: 2}
  credit: Barry Becker and Ronny Kohavi, from the 1994 US census; UCI Machine Learning Repository
  licence: CC BY 4.0
  separator: ","
  columns: [age, workclass, fnlwgt, education, education-num, marital-status, occupation,
    relationship, race, sex, capital-gain, capital-loss, hours-per-week, native-country,
    income]
  values:
    income: {">50K.": ">50K", "<=50K.": "<=50K"}
  files:
    - name: adult.data
      urls:
        - https://archive.ics.uci.edu/ml/machine-learning-databases/adult/adult.data
      sha256: 5b00264637dbfec36bdeaab5676b0b309ff9eb788d63554ca0a249491c86603d
    - name: adult.test
      urls:
        - https://archive.ics.uci.edu/ml/machine-learning-databases/adult/adult.test
      sha256: a2a9044bc167a35b2361efbabec64e89d69ce82d9790d2980119aac5fd7e9c05
      skip_rows: 1

agaricus:
  task: classification
  target: class
  shape: {rows: 8124, columns: 22, classes: 2}
  credit: Jeff Schlimmer, from The Audubon Society Field Guide to North American Mushrooms (1981);
    UCI Machine Learning Repository
  licence: CC BY 4.0
  separator: ","
  columns: [class, cap-shape, cap-surface, cap-color, bruises, odor, gill-attachment,
    gill-spacing, gill-size, gill-color, stalk-shape, stalk-root,
    stalk-surface-above-ring, stalk-surface-below-ring, stalk-color-above-ring,
    stalk-color-below-ring, veil-type, veil-color, ring-number, ring-type,
    spore-print-color, population, habitat]
  values:
    class: {e: edible, p: poisonous}
  files:
    - name: agaricus-lepiota.data
      urls:
        - https://archive.ics.uci.edu/ml/machine-learning-databases/mushroom/agaricus-lepiota.data
      sha256: e65d082030501a3ebcbcd7c9f7c71aa9d28fdfff463bf4cf4716a3fe13ac360e

femnist:
  task: classification
  target: digit
  client_column: writer
  shape: {rows: 382705, columns: 784, classes: 10}
  credit: NIST Special Database 19 (Patrick Grother), grouped by writer in LEAF (Caldas et al. 2018)
  licence: BSD-2-Clause (LEAF); NIST's terms apply to the images
  reader: femnist
  files:
    - name: fed_emnist_digitsonly.tar.bz2
      urls:
        - https://storage.googleapis.com/tff-datasets-public/fed_emnist_digitsonly.tar.bz2
      sha256: 55333deb8546765427c385710ca5e7301e16f4ed8b60c1dc5ae224b42bd5b14b

forest:
  task: classification
  target: cover
  rows: 116203 # a fifth of the file, which is the size in the paper
  shape: {rows: 581012, columns: 54, classes: 7}
  credit: Jock A. Blackard, Denis J. Dean and Charles W. Anderson; copyright Jock A. Blackard and
    Colorado State University; UCI Machine Learning Repository
  licence: CC BY 4.0
  separator: ","
  columns: [elevation, aspect, slope, water-horizontal, water-vertical, road-distance, shade-9am,
    shade-noon, shade-3pm, fire-distance, wilderness1, wilderness2, wilderness3,
    wilderness4, soil1, soil2, soil3, soil4, soil5, soil6, soil7, soil8, soil9, soil10,
    soil11, soil12, soil13, soil14, soil15, soil16, soil17, soil18, soil19, soil20,
    soil21, soil22, soil23, soil24, soil25, soil26, soil27, soil28, soil29, soil30,
    soil31, soil32, soil33, soil34, soil35, soil36, soil37, soil38, soil39, soil40, cover]
  files:
    - name: covtype.data.gz
      urls:
        - https://archive.ics.uci.edu/ml/machine-learning-databases/covtype/covtype.data.gz
        - https://ndownloader.figshare.com/files/5976039
      sha256: 614360d0257557dd1792834a85a1cdebfadc3c4f30b011d56afee7ffb5b15771

heart:
  task: classification
  target: HeartDisease
  shape: {rows: 746, columns: 11, classes: 2}
  credit: fedesoriano, Heart Failure Prediction (2021), from the data of Andras Janosi, William
    Steinbrunn, Matthias Pfisterer and Robert Detrano
  licence: ODbL
  separator: ","
  # A cholesterol of zero means not measured. Without those rows the set has the size given in the paper.
  values:
    Cholesterol: {0: null}
  drop_incomplete: true
  files:
    - name: heart.csv
      urls:
        - https://raw.githubusercontent.com/kananashish/Heart-Failure-Prediction/69cce5df1a42997ef70f687a74005c1720a35d61/data/heart.csv
        - https://raw.githubusercontent.com/Mahdi-20/Heart-Failure-Prediction-Dataset/37ca7a3a11a98876f67ee1947679fc6a2adaa748/heart.csv
      sha256: 948420b084d8a3a0ca42b8419fce9aee175879e43f8aedf712377899a67aa49b

synthetic:
  task: classification
  target: label
  client_column: task
  shape: {rows: 151186, columns: 30, classes: 30}
  credit: Generated as in LEAF (Caldas et al. 2018)
  licence: BSD-2-Clause (LEAF)
  reader: synthetic
  options: {tasks: 1451, features: 30, classes: 30, seed: 931231}

abalone:
  task: regression
  target: rings
  shape: {rows: 4177, columns: 8}
  credit: Warwick Nash, Tracy Sellers, Simon Talbot, Andrew Cawthorn and Wes Ford (1994);
    UCI Machine Learning Repository
  licence: CC BY 4.0
  separator: ","
  columns: [sex, length, diameter, height, whole-weight, shucked-weight, viscera-weight,
    shell-weight, rings]
  files:
    - name: abalone.data
      urls:
        - https://archive.ics.uci.edu/ml/machine-learning-databases/abalone/abalone.data
      sha256: de37cdcdcaaa50c309d514f248f7c2302a5f1f88c168905eba23fe2fbc78449f

cali:
  task: regression
  target: median_house_value
  shape: {rows: 20433, columns: 9}
  credit: R. Kelley Pace and Ronald Barry (1997), from the 1990 US census; edition of Aurélien Géron
  licence: Apache-2.0 (the hosting repository)
  separator: ","
  drop_incomplete: true
  files:
    - name: housing.csv
      urls:
        - https://raw.githubusercontent.com/ageron/handson-ml2/1e2115277b50f6c584cd668fa30e3af309a5b136/datasets/housing/housing.csv
      sha256: 8a3727f4cf54ac1a327f69b1d5b4db54c5834ea81c6e4efc0d163300022a685e

price:
  task: regression
  target: charges
  shape: {rows: 1338, columns: 6}
  credit: Brett Lantz, Machine Learning with R
  licence: Public domain, according to the hosting repository
  separator: ","
  files:
    - name: insurance.csv
      urls:
        - https://raw.githubusercontent.com/stedy/Machine-Learning-with-R-datasets/ff933238d9c30da179b7e3ad4b6ca938d67efc53/insurance.csv
      sha256: 505c1cbc2e63d0363bac59501563df2530aadf4cdb9cfee226f4ef32f5468281

wine:
  task: regression
  target: quality
  shape: {rows: 6497, columns: 12}
  credit: Paulo Cortez, António Cerdeira, Fernando Almeida, Telmo Matos and José Reis (2009);
    UCI Machine Learning Repository
  licence: CC BY 4.0
  separator: ";"
  files:
    - name: winequality-red.csv
      urls:
        - https://archive.ics.uci.edu/ml/machine-learning-databases/wine-quality/winequality-red.csv
      sha256: 4a402cf041b025d4566d954c3b9ba8635a3a8a01e039005d97d6a710278cf05e
      add: {colour: red}
    - name: winequality-white.csv
      urls:
        - https://archive.ics.uci.edu/ml/machine-learning-databases/wine-quality/winequality-white.csv
      sha256: 76c3f809815c17c07212622f776311faeb31e87610d52c26d87d6e361b169836
      add: {colour: white}

# Four real sites, with all their rows and missing values.
heart-hospitals:
  task: classification
  target: disease
  client_column: hospital
  shape: {rows: 920, columns: 13, classes: 2}
  credit: Andras Janosi (Budapest), William Steinbrunn (Zurich), Matthias Pfisterer (Basel) and
    Robert Detrano (Long Beach and Cleveland); UCI Machine Learning Repository
  licence: CC BY 4.0
  folder: heart
  separator: ","
  columns: [age, sex, cp, trestbps, chol, fbs, restecg, thalach, exang, oldpeak, slope, ca, thal,
    disease]
  categorical: [cp, restecg, slope, thal]
  values:
    disease: {2: 1, 3: 1, 4: 1}
    chol: {0: null}
    trestbps: {0: null}
  files:
    - name: processed.cleveland.data
      urls:
        - https://archive.ics.uci.edu/ml/machine-learning-databases/heart-disease/processed.cleveland.data
      sha256: a74b7efa387bc9d108d7d0115d831fe9b414b29ae7124f331b622b4efa0427c8
      add: {hospital: Cleveland}
    - name: processed.hungarian.data
      urls:
        - https://archive.ics.uci.edu/ml/machine-learning-databases/heart-disease/processed.hungarian.data
      sha256: d1ad108f785768cd3d7e82dc522e6f5a61eea93cccfb3a46ee8076f73fc3d796
      add: {hospital: Hungary}
    - name: processed.switzerland.data
      urls:
        - https://archive.ics.uci.edu/ml/machine-learning-databases/heart-disease/processed.switzerland.data
      sha256: 834a405ccf5b66ab4056bb77794adc8df0b7125186454c0a1d002d33c6c3b314
      add: {hospital: Switzerland}
    - name: processed.va.data
      urls:
        - https://archive.ics.uci.edu/ml/machine-learning-databases/heart-disease/processed.va.data
      sha256: e7c93d8d0d2acdadfa4c5e8de768e2191e7f618b952e29623f1f0d5949ff6b8f
      add: {hospital: Long Beach}

# The sets on which FedTree was evaluated, in addition to abalone.
breast:
  task: classification
  target: label
  positive: malignant
  shape: {rows: 683, columns: 9, classes: 2}
  credit: William Wolberg, University of Wisconsin; edition of Chih-Chung Chang and Chih-Jen Lin
  licence: Not stated for this copy
  folder: breast-cancer
  format: libsvm
  drop: [x1] # the sample's number
  values:
    label: {2: benign, 4: malignant}
  files:
    - name: breast-cancer
      urls:
        - https://www.csie.ntu.edu.tw/~cjlin/libsvmtools/datasets/binary/breast-cancer
      sha256: 445505b580a88e9e19b533b4f126d3dda1883bc7551e46907041ca263aa3c5d9

a9a:
  task: classification
  target: label
  shape: {rows: 48842, columns: 123, classes: 2}
  credit: Adult as binarised by John Platt; edition of Chih-Chung Chang and Chih-Jen Lin
  licence: Not stated for this copy
  format: libsvm
  files:
    - name: a9a
      urls:
        - https://www.csie.ntu.edu.tw/~cjlin/libsvmtools/datasets/binary/a9a
      sha256: f5d5ffd8d865ff41328e7ee043e4b020816914ff6843ff15b98905ddbedce906
    - name: a9a.t
      urls:
        - https://www.csie.ntu.edu.tw/~cjlin/libsvmtools/datasets/binary/a9a.t
      sha256: 1f448a153f0320399a7e40836eb207655b0bde0f21fc941cc472193daa9f5de9

cod-rna:
  task: classification
  target: label
  shape: {rows: 59535, columns: 8, classes: 2}
  credit: Andrew Uzilov, Joshua Keegan and David Mathews (2006); edition of Chih-Chung Chang and
    Chih-Jen Lin
  licence: Not stated for this copy
  format: libsvm
  files:
    - name: cod-rna
      urls:
        - https://www.csie.ntu.edu.tw/~cjlin/libsvmtools/datasets/binary/cod-rna
      sha256: 65b7cc0689fc29bba5db8b50fab0b6446d985f4bf8f6f5dd474f7df8b2f1ab6c

mnist:
  task: classification
  target: digit
  client_column: writer
  shape: {rows: 70000, columns: 784, classes: 10}
  credit: Yann LeCun, Corinna Cortes and Christopher Burges; writers from QMNIST (Chhavi Yadav and
    Léon Bottou 2019)
  licence: Not verified for the images; BSD (QMNIST)
  reader: mnist
  files:
    - name: train-images-idx3-ubyte.gz
      urls:
        - https://ossci-datasets.s3.amazonaws.com/mnist/train-images-idx3-ubyte.gz
        - https://storage.googleapis.com/cvdf-datasets/mnist/train-images-idx3-ubyte.gz
      sha256: 440fcabf73cc546fa21475e81ea370265605f56be210a4024d2ca8f203523609
    - name: train-labels-idx1-ubyte.gz
      urls:
        - https://ossci-datasets.s3.amazonaws.com/mnist/train-labels-idx1-ubyte.gz
        - https://storage.googleapis.com/cvdf-datasets/mnist/train-labels-idx1-ubyte.gz
      sha256: 3552534a0a558bbed6aed32b30c495cca23d567ec52cac8be1a0730e8010255c
    - name: qmnist-train-labels-idx2-int.gz
      urls:
        - https://raw.githubusercontent.com/facebookresearch/qmnist/94061367ec2e099ea18c553c75727ecf849ddb9b/qmnist-train-labels-idx2-int.gz
      sha256: 2c05dc77f6b916b38e455e97ab129a42a444f3dbef09b278a366f82904e0dd9f
    - name: t10k-images-idx3-ubyte.gz
      urls:
        - https://ossci-datasets.s3.amazonaws.com/mnist/t10k-images-idx3-ubyte.gz
        - https://storage.googleapis.com/cvdf-datasets/mnist/t10k-images-idx3-ubyte.gz
      sha256: 8d422c7b0a1c1c79245a5bcf07fe86e33eeafee792b84584aec276f5a2dbc4e6
    - name: t10k-labels-idx1-ubyte.gz
      urls:
        - https://ossci-datasets.s3.amazonaws.com/mnist/t10k-labels-idx1-ubyte.gz
        - https://storage.googleapis.com/cvdf-datasets/mnist/t10k-labels-idx1-ubyte.gz
      sha256: f7ae60f92e00ec6debd23a6088c31dbd2371eca3ffa0defaefb259924204aec6
    - name: qmnist-test-labels-idx2-int.gz
      urls:
        - https://raw.githubusercontent.com/facebookresearch/qmnist/94061367ec2e099ea18c553c75727ecf849ddb9b/qmnist-test-labels-idx2-int.gz
      sha256: 9fbcbe594c3766fdf4f0b15c5165dc0d1e57ac604e01422608bb72c906030d06

# Two parties that hold different columns of the same customers.
credit:
  task: classification
  target: "y"
  id_column: id
  shape: {rows: 30000, columns: 23, classes: 2}
  credit: I-Cheng Yeh and Che-hui Lien; UCI Machine Learning Repository; standardised and divided
    by FATE, as shipped with FedTree
  licence: CC BY 4.0
  separator: ","
  files:
    - name: credit_vertical_p0_withlabel.csv
      urls:
        - https://raw.githubusercontent.com/Xtra-Computing/FedTree/b602828766da3676abe0371a7ec0ea301438d1a5/dataset/credit/credit_vertical_p0_withlabel.csv
      sha256: 4fd6be40766423cd4fd567f3ed4162f9ec512388a2eab2f265f46247c5ae90b0
    - name: credit_vertical_p1.csv
      urls:
        - https://raw.githubusercontent.com/Xtra-Computing/FedTree/b602828766da3676abe0371a7ec0ea301438d1a5/dataset/credit/credit_vertical_p1.csv
      sha256: 36880a1b1e6a5b85bcb1e7d8b58cb2b024b45422ec29881c8df562e17c4bc6b7

# Small sets that need no download.
cancer:
  task: classification
  target: target
  shape: {rows: 569, columns: 30, classes: 2}
  credit: William Wolberg, Nick Street and Olvi Mangasarian, Breast Cancer Wisconsin (Diagnostic);
    UCI Machine Learning Repository, as bundled with scikit-learn
  licence: CC BY 4.0
  reader: scikit-learn
  options: {table: breast_cancer}
  values:
    target: {0: malignant, 1: benign}

diabetes:
  task: regression
  target: target
  shape: {rows: 442, columns: 10}
  credit: Bradley Efron, Trevor Hastie, Iain Johnstone and Robert Tibshirani (2004), as bundled with
    scikit-learn
  licence: BSD-3-Clause (scikit-learn)
  reader: scikit-learn
  options: {table: diabetes, scaled: false}

digits:
  task: classification
  target: target
  shape: {rows: 1797, columns: 64, classes: 10}
  credit: Ethem Alpaydin and Cenk Kaynak (1998); UCI Machine Learning Repository, as bundled with
    scikit-learn
  licence: CC BY 4.0
  reader: scikit-learn
  options: {table: digits}

synthetic-small:
  task: classification
  target: label
  client_column: task
  rows: 1500
  shape: {rows: 1500, columns: 10, classes: 5}
  credit: Generated as in LEAF (Caldas et al. 2018)
  licence: BSD-2-Clause (LEAF)
  reader: synthetic
  options: {tasks: 60, features: 10, classes: 5, seed: 931231}

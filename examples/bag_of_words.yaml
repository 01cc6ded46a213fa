# A new model beside a baseline, on the built-in sample. It downloads nothing.
name: bag
defaults:
  train: sample-train
  dev: sample-dev
  test: [sample-test]
  epochs: 3
  learning_rate: 0.03
grid:
  - method: [bag_of_words.py:BagOfWords, first-sense]

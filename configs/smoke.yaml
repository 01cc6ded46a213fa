# Runs every method on the built-in sample with a tiny encoder. It checks an installation, and its scores mean little.
name: smoke
defaults:
  train: sample-train
  dev: sample-dev
  test: [sample-test]
  encoder: google/bert_uncased_L-2_H-128_A-2
  epochs: 1
  batch_size: 32
  learning_rate: 5e-4
grid:
  - method: [sent-cls, sent-cls-ws, token-cls]
  - method: bert-token-cls
    epochs: 5
  - method: bi-encoder
    train_limit: 128
  - method: frozen-bi-encoder
    gloss_encoder: null
    epochs: 5
  - method: [espresso, simplified-espresso, von-neumann, laplacian, knn, kernel-ridge]
  - method: [first-sense, mfs, random]

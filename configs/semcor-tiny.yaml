# Trains a tiny encoder for one epoch on all of SemCor, so that a laptop can try the full-size corpus.
name: semcor-tiny
defaults:
  train: semcor
  test: [senseval2, senseval3, semeval2007, semeval2013, semeval2015, all]
grid:
  - method: sent-cls-ws
    encoder: google/bert_uncased_L-2_H-128_A-2
    epochs: 1
    batch_size: 256
    learning_rate: 5e-4
  - method: [first-sense, mfs]

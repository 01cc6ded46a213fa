# Trains ALBERT on all of SemCor, for comparison with the published F1 of 75.7 on `all`.
# It takes minutes on one recent GPU.
name: semcor-albert
defaults:
  train: semcor
  dev: semeval2007
  test: [senseval2, senseval3, semeval2007, semeval2013, semeval2015, all]
grid:
  - method: sent-cls-ws
    encoder: albert/albert-base-v2
    epochs: 2
    batch_size: 64
    learning_rate: 2e-5
  - method: [first-sense, mfs]
published: [lmgc]

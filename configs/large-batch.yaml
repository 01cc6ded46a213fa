# Measures how large the batch can be before F1 drops, which decides how many GPUs one run can use.
# The learning rate grows with the square root of the batch size, starting from GlossBERT's 2e-5 at 64 pairs.
name: large-batch
defaults:
  method: sent-cls-ws
  train: semcor
  dev: semeval2007
  test: [senseval2, senseval3, semeval2007, semeval2013, semeval2015, all]
  encoder: google-bert/bert-base-uncased
  candidates: lemma
  epochs: 6
  seed: [1, 2, 3]
grid:
  - {batch_size: 64, learning_rate: 2e-5}  # the same runs as in the grid `glossbert`
  - {batch_size: 256, learning_rate: 4e-5}
  - {batch_size: 512, learning_rate: 5.7e-5}
  - {batch_size: 1024, learning_rate: 8e-5}
  - {batch_size: 2048, learning_rate: 1.13e-4}
tables:
  - name: batch-sizes
    title: F1 by batch size
    rows: [batch_size, learning_rate]
    baseline: {batch_size: 64, learning_rate: 2e-5}

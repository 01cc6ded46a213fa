# The experiments of the replication study, "Building on Huang et al.'s GlossBERT for Word Sense Disambiguation",
# with three seeds for error bars. Unlike in that study, α resamples only the training data.
# The grid also runs Espresso and Simplified Espresso, from Komachi's study of semantic drift.
name: paper
defaults:
  train: senseval2
  test: [senseval3, semeval2007, semeval2013, semeval2015]
  encoder: google-bert/bert-base-uncased
  candidates: lemma
  epochs: 6
  batch_size: 9
  learning_rate: 2e-6
  seed: [1, 2, 3]
grid:
  - method: [sent-cls-ws, token-cls, sent-cls, bert-token-cls]
    alpha: [null, 0.8, 1.2]
  - method: [first-sense, mfs, random]
  - method: [espresso, simplified-espresso, mfs]
    train: s3ls-train
    test: [s3ls-test]
    words: [bank.n]
    discount: true
    rounds: [20, 30]
ensembles:
  - name: three-variants
    members: {method: [sent-cls, sent-cls-ws, token-cls]}
    per: [alpha, seed]
curves: [bank.n]
published: [replication, komachi]

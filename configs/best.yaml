# The strongest recipe that the settings allow, aimed at ConSeC's F1 of 82 on `all`. It needs GPUs.
# It has only been run with a tiny encoder on a few instances. The learning rate is a usual one for large encoders,
# and has not been tuned.
name: best
defaults:
  train: semcor
  dev: semeval2007
  test: [senseval2, senseval3, semeval2007, semeval2013, semeval2015, all]
  context_sentences: 1
  gloss: synonyms+broader+examples
  max_length: 256
  learning_rate: 1e-5
  seed: [1, 2, 3]
grid:
  - method: sent-cls-ws
    encoder: [FacebookAI/roberta-large, answerdotai/ModernBERT-large]
    loss: listwise
    epochs: 4
    batch_size: 64
  - method: bi-encoder
    encoder: FacebookAI/roberta-large
    epochs: 10
    batch_size: 128
ensembles:
  - name: cross-and-bi
    members: {method: [sent-cls-ws, bi-encoder]}
    per: [seed]
    combine: probability-mean
comparisons:
  - question: Does the ensemble beat the member that is best on the dev set?
    a: {method: cross-and-bi}
    b: best-member
published: [later-systems]

# The experiments that the replication study (see paper.yaml) left for future work: training on all of SemCor,
# ALBERT and BART, and larger ensembles. It uses GlossBERT's hyperparameters.
name: semcor
defaults:
  train: semcor
  dev: semeval2007
  test: [senseval2, senseval3, semeval2007, semeval2013, semeval2015, all]
  encoder: [google-bert/bert-base-uncased, albert/albert-base-v2, facebook/bart-base]
  candidates: lemma
  epochs: 6
  batch_size: 64
  learning_rate: 2e-5
  seed: [1, 2, 3]
grid:
  - method: [sent-cls-ws, token-cls, sent-cls, bert-token-cls]
    alpha: [null, 0.8, 1.2]
  - method: [first-sense, mfs]
ensembles:
  - name: three-variants
    members: {method: [sent-cls, sent-cls-ws, token-cls]}
    per: [encoder, alpha, seed]
  - name: four-variants
    members: &four {method: [sent-cls, sent-cls-ws, token-cls, bert-token-cls], alpha: null}
    per: [encoder, seed]
    combine: probability-mean
  - name: three-encoders
    members: {method: sent-cls-ws, alpha: null}
    per: [seed]
  - {name: twelve-by-majority, members: *four, per: [seed], combine: majority-vote}
comparisons:
  - question: Does α help once the test sets are left alone?
    a: {alpha: [0.8, 1.2]}
    b: {alpha: null}
  - question: Do ensembles beat the member that is best on the dev set?
    a: {method: [three-variants, four-variants, three-encoders, twelve-by-majority]}
    b: best-member
published: [glossbert, lmgc]

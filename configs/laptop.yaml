# A small version of `paper` with a tiny encoder. It adds bagging and voting, which the replication study did not try.
name: laptop
defaults:
  train: senseval2
  test: [senseval3, semeval2007, semeval2013, semeval2015]
  encoder: google/bert_uncased_L-2_H-128_A-2
  epochs: 3
  batch_size: 32
  learning_rate: 3e-4
  seed: [1, 2]
grid:
  - method: [sent-cls-ws, token-cls, sent-cls, bert-token-cls]
    alpha: [null, 0.8, 1.2]
  - method: sent-cls-ws
    bag: [1, 2, 3]
  - method: [first-sense, mfs, random]
ensembles:
  - name: three-variants
    members: {method: [sent-cls, sent-cls-ws, token-cls], bag: null}
    per: [alpha, seed]
  - name: four-variants
    members: &four {method: [sent-cls, sent-cls-ws, token-cls, bert-token-cls], alpha: null, bag: null}
    per: [seed]
    combine: probability-mean
  - {name: four-by-majority, members: *four, per: [seed], combine: majority-vote}
  - {name: four-by-rank, members: *four, per: [seed], combine: rank-vote}
  - name: bagged
    members: {method: sent-cls-ws, bag: [1, 2, 3]}
    per: [seed]
comparisons:
  - question: Does α help once the test sets are left alone?
    a: {alpha: [0.8, 1.2]}
    b: {alpha: null}
  - question: Do ensembles beat their members?
    a: {method: [three-variants, four-variants, four-by-majority, four-by-rank]}
    b: members
  - question: Does bagging beat one model trained on all the data?
    a: {method: bagged}
    b: {method: sent-cls-ws, alpha: null, bag: null}
published: [replication]

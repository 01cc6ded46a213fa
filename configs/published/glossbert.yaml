name: GlossBERT
source: Huang, Sun, Qiu and Huang 2019.
conditions: It trained bert-base-uncased on SemCor, and picked the epoch on semeval2007.
recipe:
  encoder: google-bert/bert-base-uncased
  train: semcor
  dev: semeval2007
  epochs: 6
  batch_size: 64
  learning_rate: 2.0e-5
  candidates: lemma
table:
  name: glossbert
  title: The variants, beside GlossBERT's
  test: [semeval2007, senseval2, senseval3, semeval2013, semeval2015, all]
  where: {alpha: null, bag: null}
  rows: [method]
  rank: false
  intervals: false
results:
  - settings: {method: sent-cls-ws}
    # senseval2 is the paper's figure, as the authors' README repeats it. It gives none for the other variants.
    f1: {senseval2: 77.7, senseval3: 75.2, semeval2007: 72.5, semeval2013: 76.1, semeval2015: 80.4}
  - settings: {method: sent-cls-ws}
    f1: {all: 77.0}
    caveat: On the 6,798 instances that are not in its dev set.
    name: GlossBERT
    n: {all: 6798}
    cost:
      operations: 3.5e+18
      basis: BERT-base, 6 epochs of 2,021,762 pairs padded to 512 tokens. The fourth epoch was kept.
  - settings: {method: token-cls}
    f1: {senseval3: 75.4, semeval2007: 71.9, semeval2013: 74.6, semeval2015: 79.5}
  - settings: {method: sent-cls}
    f1: {senseval3: 73.4, semeval2007: 69.2, semeval2013: 75.1, semeval2015: 79.5}
  - settings: {method: bert-token-cls}
    f1: {senseval3: 69.4, semeval2007: 61.1, semeval2013: 65.8, semeval2015: 69.5}

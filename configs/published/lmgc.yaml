name: LMGC
source: Wahle et al.'s LMGC. The replication's Table 2 quotes all but the last column, and credits Lewis et al.
conditions: It is a close relative of sent-cls-ws, trained on SemCor.
table:
  name: encoders
  title: Encoders, beside the replication's Table 2
  test: [semeval2007, senseval2, senseval3, semeval2013, semeval2015, all]
  where: {method: sent-cls-ws, alpha: null, bag: null}
  rows: [method, encoder]
  rank: true
  labels: {google-bert/bert-base-uncased: BERT, facebook/bart-base: BART, albert/albert-base-v2: ALBERT}
  intervals: false
results:
  - settings: {method: LMGC, encoder: google-bert/bert-base-uncased}
    # 71.99 is as the replication prints it.
    f1: {semeval2007: 71.99, senseval2: 77.8, senseval3: 74.6, semeval2013: 76.5, semeval2015: 79.7, all: 76.6}
  - settings: {method: LMGC, encoder: facebook/bart-base}
    f1: {semeval2007: 67.2, senseval2: 77.6, senseval3: 73.1, semeval2013: 77.5, semeval2015: 79.7, all: 76.1}
  - settings: {method: LMGC, encoder: albert/albert-base-v2}
    f1: {semeval2007: 71.4, senseval2: 75.9, senseval3: 73.9, semeval2013: 76.8, semeval2015: 78.8, all: 75.7}

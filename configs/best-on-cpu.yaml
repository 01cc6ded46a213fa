# Trains small heads on frozen encoders, on all of SemCor. It takes under an hour on two cores with an empty cache.
# The method's defaults were chosen on semeval2007 and held-out SemCor documents.
name: best-on-cpu
defaults:
  train: semcor
  dev: semeval2007
  test: [senseval2, senseval3, semeval2007, semeval2013, semeval2015, all]
grid:
  - method: frozen-bi-encoder
    seed: [1, 2, 3]
published: [later-systems]

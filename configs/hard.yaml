# Scores the runs of `best-on-cpu` on the hard benchmark of Maru et al. 2022, beside its published figures.
name: hard
defaults:
  train: semcor
  dev: semeval2007
  test: [all-amended, s10-amended, 42d, soft-en, hard-en]
grid:
  - method: frozen-bi-encoder
    seed: [1, 2, 3]
  - method: [first-sense, mfs]
published: [hard-benchmark]

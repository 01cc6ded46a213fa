# Trains on English SemCor, and tests in each language of XL-WSD. docs/benchmarks.md says how to get the data.
# The settings were chosen on the dev sets, which `--set test=xl-wsd/dev` scores.
name: xl-wsd
defaults:
  train: semcor
  test: xl-wsd/test
grid:
  - method: frozen-bi-encoder
    encoder: FacebookAI/xlm-roberta-base
    passage_words: null # most languages' sentences are unrelated to their neighbours
    all_words: true
    balance_examples: true
    gloss_weight: 0.1
  - method: [first-sense, mfs]

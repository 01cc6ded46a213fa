# A grid lists the runs of an experiment. As written, this one needs no GPU and no downloaded corpus.
#   wsd plan  FILE    lists its runs
#   wsd sweep FILE    carries them out, and writes a report to results/<this file's name>/

defaults:                      # settings for every block below
  train: sample-train          # after `wsd data fetch`: semcor
  dev: sample-dev              # used to pick the best epoch; for semcor: semeval2007
  test: [sample-test]          # for semcor: [senseval2, senseval3, semeval2013, semeval2015, all]
  encoder: google/bert_uncased_L-2_H-128_A-2   # a Hub name, such as google-bert/bert-base-uncased, or a folder
  epochs: 1
  batch_size: 32
  learning_rate: 5e-4          # for a base-size encoder: 2e-5

grid:                          # each block adds one run for every combination of its lists
  - method: sent-cls-ws        # also sent-cls, token-cls, bert-token-cls, espresso, ...
    seed: [1]                  # with [1, 2, 3], tables show the mean and standard deviation
  - method: [first-sense, mfs]
  # - method: my_loss.py:Focal     # a class of your own
  # - method: answers.key:Theirs   # another system's answers

comparisons:                   # each question gets a paired significance test
  - question: Does the encoder beat the first sense?
    a: {method: sent-cls-ws}
    b: {method: first-sense}

# ensembles:
#   - name: all-seeds
#     members: {method: sent-cls-ws}
#     combine: logit-sum

# Compares the runs of `best-on-cpu` with GlossBERT's answers, and removes each of four components in turn.
# The answer file is from Maru et al. 2022, and `wsd data fetch` does not download it. If you do not have it, copy
# this grid with `wsd init frozen-ablations`, and delete the GlossBERT block and the first question from the copy.
name: frozen-ablations
defaults:
  train: semcor
  dev: semeval2007
  test: [senseval2, senseval3, semeval2007, semeval2013, semeval2015, all]
  method: frozen-bi-encoder
grid:
  - seed: [1, 2, 3]
  - train_on_examples: false
  - negatives_weight: 0
  - related_weight: 0
  - prototypes: false
  - method: $WSD_DATA/system-outputs/glossbert.ALL.key.txt:GlossBERT
comparisons:
  - question: Does the frozen bi-encoder beat GlossBERT's answers?
    a: &whole {train_on_examples: true, negatives_weight: 3, related_weight: 1, prototypes: true}
    b: {method: GlossBERT}
    test: [all, pooled]
  - question: What is lost without each part?
    a: [{train_on_examples: false}, {negatives_weight: 0}, {related_weight: 0}, {prototypes: false}]
    b: *whole
published: [later-systems]

name: Wiedemann et al.
source: Wiedemann et al. 2019.
conditions: Nearest neighbours on BERT's vectors of the target, over all 57 words.
table:
  name: frozen-encoder
  title: A frozen encoder on all 57 words
  where: {features: [encoder, both], words: null}
  rows: [method, features]
  rank: true
results:
  - settings: {method: knn, features: encoder}
    f1: {s3ls-test: 80.1}

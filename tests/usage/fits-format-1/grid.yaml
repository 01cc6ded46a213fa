defaults:
  {train: own-senses/own-train.jsonl, test: own-senses/own-test.jsonl, encoder: encoder, gloss_encoder: encoder, epochs: 1}
grid:
  - method: [own.py:Hoarder, own.py:OwnPairs, own.py:OwnClassifier, own.py:OwnBiEncoder]
  - {method: own.py:OwnFrozen, hidden_size: 8}
  - {method: own.py:Hoarder, train: wordnet-senses/wordnet-train.jsonl, test: wordnet-senses/wordnet-test.jsonl}

name: Komachi
source: Komachi's graph-based analysis of Espresso.
conditions: >-
  Its Espresso converges in round 20, about 10 above the baseline. Its patterns and k are not known here. Our reading
  with the discount was picked by its likeness to the published curve on this test set, so the likeness is no evidence.
table:
  name: bank
  title: Espresso on bank.n in round 20, and how far the open settings move it
  where: {method: [mfs, espresso], words: bank.n, rounds: 20}
  rows: [method]
  rank: false
results:
  - settings: {method: espresso}
    f1: {s3ls-test: 77.3}

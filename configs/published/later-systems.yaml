# A pass of BERT-base over a sequence of L tokens takes L × (169,869,312 + 36,864 L) operations, and training takes
# three times that. ESCHER's and ConSeC's code stops early, at a step that it does not state. For those two, SACE, EWISER
# and ARES, no cost is estimated.
name: Later systems
source: >-
  GlossBERT (Huang et al. 2019), ARES (Scarlini et al. 2020), Yap et al. 2020, EWISER (Bevilacqua and Navigli 2020),
  BEM (Blevins and Zettlemoyer 2020), ESCHER and ConSeC (Barba et al. 2021), and SACE (Wang and Wang 2021).
conditions: >-
  They trained on SemCor, and their figures are on the 7,253 instances of all, semeval2007 included. GlossBERT's is that
  of its published answers, since its paper leaves out semeval2007.
table:
  name: later-systems
  title: Beside GlossBERT and later systems
  test: [all]
  rows: [method]
results:
  - settings: {method: GlossBERT}
    f1: {all: 76.9}
    n: &all {all: 7253}
    cost:
      operations: 3.5e+18
      basis: BERT-base, 6 epochs of 2,021,762 pairs padded to 512 tokens. The fourth epoch was kept.
  - {settings: {method: ARES}, f1: {all: 77.9}, n: *all}
  - settings: {method: Yap et al.}
    f1: {all: 78.2}
    n: *all
    cost:
      operations: 2.4e+17
      basis: >-
        BERT-base, 4 epochs of 906,763 pairs (up to 6 an instance) padded to 128 tokens, as in the example command and
        defaults of its code.
  - {settings: {method: EWISER}, f1: {all: 78.3}, n: *all}
  - settings: {method: BEM}
    f1: {all: 79.0}
    n: *all
    cost:
      operations: 5.6e+17
      basis: >-
        BERT-base, 20 epochs of 36,300 sentences padded to 128 tokens and 1,543,775 glosses padded to 32, as in the
        defaults of its code.
  - {settings: {method: ESCHER}, f1: {all: 80.7}, n: *all}
  - {settings: {method: SACE}, f1: {all: 80.9}, n: *all}
  - {settings: {method: ConSeC}, f1: {all: 82.0}, n: *all}

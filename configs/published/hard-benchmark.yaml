name: The hard benchmark
source: Maru, Conia, Bevilacqua and Navigli 2022, Table 5.
conditions: >-
  They are micro F1. hard-en is made of the instances that all seven of these systems got wrong, so they score 0 on it
  by construction, and soft-en favours them.
table:
  name: hard-benchmark
  title: Beside the systems of the hard benchmark
  test: [all-amended, s10-amended, 42d, soft-en, hard-en]
  rows: [method]
results:
  - {settings: {method: ARES}, f1: {all-amended: 79.0, s10-amended: 81.4, 42d: 37.8, soft-en: 83.3, hard-en: 0}}
  - {settings: {method: BEM}, f1: {all-amended: 79.5, s10-amended: 82.2, 42d: 47.8, soft-en: 84.5, hard-en: 0}}
  - {settings: {method: ESCHER}, f1: {all-amended: 81.6, s10-amended: 82.1, 42d: 54.1, soft-en: 86.8, hard-en: 0}}
  - {settings: {method: EWISER}, f1: {all-amended: 79.2, s10-amended: 81.1, 42d: 40.8, soft-en: 85.0, hard-en: 0}}
  - {settings: {method: Generationary}, f1: {all-amended: 76.7, s10-amended: 77.0, 42d: 48.9, soft-en: 82.3, hard-en: 0}}
  - {settings: {method: GlossBERT}, f1: {all-amended: 77.4, s10-amended: 80.4, 42d: 41.9, soft-en: 82.0, hard-en: 0}}
  - {settings: {method: SyntagRank}, f1: {all-amended: 68.5, s10-amended: 66.7, 42d: 28.1, soft-en: 71.3, hard-en: 0}}

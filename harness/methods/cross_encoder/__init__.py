"""GlossBERT's cross-encoders, which read a sentence and a gloss as one sequence."""

"""A user's own method: its code, and what its `fit` learnt."""

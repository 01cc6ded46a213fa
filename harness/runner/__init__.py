"""Making scores: by carrying out a run, or by combining the scores of an ensemble's members."""

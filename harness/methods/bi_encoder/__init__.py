"""The bi-encoder: one encoder for contexts and one for glosses."""

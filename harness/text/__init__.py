"""From corpora and glosses to the token sequences that an encoder reads."""

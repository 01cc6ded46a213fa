"""Helpers that know nothing of corpora or models: errors, files, arrays, seeds, settings, YAML and F1."""

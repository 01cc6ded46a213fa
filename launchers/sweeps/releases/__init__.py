"""Sharing results: writing a release, and merging someone else's runs."""

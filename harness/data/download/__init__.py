"""Downloading the public corpora, for `wsd data fetch`."""

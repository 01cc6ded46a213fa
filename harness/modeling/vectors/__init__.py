"""Vectors from encoders that are not trained, and their cache."""

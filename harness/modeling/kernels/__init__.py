"""Triton kernels for attention over packed sequences."""

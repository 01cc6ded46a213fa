"""Espresso and the graph kernels: one graph for each word, over its training and test instances."""

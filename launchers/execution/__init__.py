"""Carrying out runs: jobs, the worker, and local processes."""

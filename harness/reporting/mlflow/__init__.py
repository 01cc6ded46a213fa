"""Copying runs and reports to MLflow."""

"""The process behind `wsd ui`: MLflow's pages, served only to whoever has the token."""

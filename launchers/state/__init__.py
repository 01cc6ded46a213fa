"""Where each run stands: its claim, its attempts, and what Slurm says of its job."""

"""What a run is, and what it leaves in the results folder."""

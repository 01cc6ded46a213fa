"""What the commands do: plan, sweep, cancel, clean, compare and share."""

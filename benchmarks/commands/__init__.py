"""Every command on made-up data of the usual size and of ten times that: `python -m benchmarks.commands`."""

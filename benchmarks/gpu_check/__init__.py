"""`make gpu-check`: all that cannot be tested without a GPU, with no network, in under ten minutes."""

"""A reader for each format of corpus, inventory, key file and answer file."""

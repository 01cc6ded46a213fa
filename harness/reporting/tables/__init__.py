"""Tables of results: their layout, cells and notes."""

"""Reports and the copy of results in MLflow, all computed from stored scores.

`report` decides whether a report must be written again, and `writer` writes it. The functions in `sections` turn a
`Study` into the format-free blocks of `document`, with the help of `finding`, `tables` and `charts`. `render` formats
them.
"""

"""Running a pretrained encoder fast: packed sequences, an adapter for each family, and heads."""

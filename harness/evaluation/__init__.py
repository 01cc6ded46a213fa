"""Turning stored answers into figures: F1, breakdowns and significance. No other code reads test gold."""

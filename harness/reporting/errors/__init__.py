"""The error page: one searchable HTML file with each instance, the systems' answers, and the summaries."""

"""A report's content as Markdown, HTML, LaTeX and image files."""

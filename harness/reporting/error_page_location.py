"""Where a sweep's error page is, for the code that writes it and the report and MLflow, which link to it."""

from pathlib import Path

from harness.runs.results import Results

ERROR_PAGE = "errors/index.html"  # in a sweep's folder. It quotes the corpus, so it never goes to a team's server.


def error_page_path(sweep: str, results: Results) -> Path:
    return results.sweep_folder(sweep) / ERROR_PAGE

"""What a reader sees: terminal text, plots and the HTML page."""

from truefit.report.page import render_page, write_report

__all__ = ["render_page", "write_report"]

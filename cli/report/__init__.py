"""The plots of a summary, and the HTML page that holds them."""

from ite.cli.report.page import render_report, write_report

__all__ = ["render_report", "write_report"]

"""A comparison as one self-contained HTML page."""

from genclass.report.page import write_report

__all__ = ["write_report"]

"""Self-contained HTML pages: of a comparison, and of single cases."""

from genclass.report.case import write_case_report
from genclass.report.page import write_report

__all__ = ["write_case_report", "write_report"]

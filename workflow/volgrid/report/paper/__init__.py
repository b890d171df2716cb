"""A study's tables and figures as a paper prints them."""

from volgrid.report.paper.writing import write_paper

__all__ = ["write_paper"]

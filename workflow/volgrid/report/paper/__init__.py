"""A LaTeX paper about a study's results, with a file for each table.

The modules `*_tables` arrange the results as `PaperTable` objects, `typesetting` turns those into LaTeX, `methods` and
`document` write the text around them, and `writing` saves the files.
"""

from volgrid.report.paper.writing import write_paper

__all__ = ["write_paper"]

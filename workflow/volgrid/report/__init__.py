"""Tables to figures, LaTeX and the report page."""

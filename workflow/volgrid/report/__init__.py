"""Presents a study's result tables: as sentences, static figures, a LaTeX paper and an interactive HTML page.

Everything here reads a `findings.Findings`. Nothing here fits a model.
"""

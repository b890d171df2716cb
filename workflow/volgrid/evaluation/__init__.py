"""Forecast evaluation: losses, statistical tests, rankings, and the tables that report them.

Start with `tables.py`, which declares every table and names the function that computes it.
"""

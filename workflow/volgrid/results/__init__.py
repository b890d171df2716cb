"""A study's result tables: gathering them, writing and reading their files, and the `Results` object."""

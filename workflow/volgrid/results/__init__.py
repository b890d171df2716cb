"""A study's results: gathering its tables, writing and reading their files, and the `Results` object that users get."""

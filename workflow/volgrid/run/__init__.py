"""One study in memory: from its files to checked data, to each model's forecasts, to the rows of outlook.csv.

The Python functions, the commands and the workflow's jobs all go through this package, so they give the same numbers.
"""

"""The data check, and the variance series that it feeds.

The package `io` reads a file into a table. Here `cleaning` turns that table into checked bars, `periods` turns the bars
into one row for each day or hour, and `series` adds an estimator's variance, which is what the models forecast.

A bad price is repaired only on the evidence of its own row and earlier ones, so that a backtest sees what a user would
have seen at the time. Any other suspect price *stops* the asset: it gets no forecast until a setting settles the case.
"""

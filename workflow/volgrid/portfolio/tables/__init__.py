"""A portfolio's result tables, made from a study's forecasts of its assets.

The entry points are in `portfolio_tables.py`. They value the holdings (`valuation`), gather the assets' forecasts
(`constituents`, `position_forecasts`), and then write the outlook, the stress tests and the backtests.
"""

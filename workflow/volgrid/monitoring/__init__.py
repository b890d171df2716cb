"""Forecasting day by day.

`update` makes each morning's forecasts, and `ledger` records them. One such set of forecasts is an *issue*.
"""

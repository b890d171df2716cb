"""The forecasting models.

`base` holds the contract that every model fulfils, and `registry` lists the built-in kinds. The walk-forward loop
that fits a model and asks it for forecasts, called the harness, is in `volgrid.engine`.
"""

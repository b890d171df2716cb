"""Forecasting day by day: the ledger of issued forecasts, and the update that adds to it."""

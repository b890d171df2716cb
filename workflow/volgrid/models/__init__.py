"""Forecasting models and the walk-forward harness that runs them."""

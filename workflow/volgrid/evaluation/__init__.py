"""Forecasts to scores, tests and decisions."""

"""The record of issued forecasts, and how they are scored against what followed."""

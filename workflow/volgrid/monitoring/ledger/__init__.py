"""The record of issued forecasts, and their scores against what followed."""

"""The permanent record of issued forecasts, and of the positions that they were made for."""

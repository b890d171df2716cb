"""A portfolio's result tables, made from a study's forecasts of its assets."""

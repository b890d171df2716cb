"""Walk a model forward through time. This is the one place that decides what a model knows when."""

"""Nothing is defined here; `estimator_ratio` is in `base`."""

"""Nothing is defined here; `estimator_ratio` is in `base`."""

from volgrid.models.base import estimator_ratio  # noqa: F401  MOVED

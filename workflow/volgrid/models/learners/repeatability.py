"""What makes scikit-learn's fits exactly repeatable, whatever the machine's core count and the prices' scale."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

# Features and labels are rounded to this, or the last bits of rescaled prices would move a tree's split or a search.
FEATURE_ROUNDING = 2.0**-14


@contextmanager
def single_threaded() -> Iterator[None]:
    """Run scikit-learn on one thread, since sums over several threads differ in their last bits.

    Its convergence warnings are silenced too, because the learners limit their iterations on purpose.
    """
    from sklearn.exceptions import ConvergenceWarning

    with _thread_controller().limit(limits=1), warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        yield


@cache
def _thread_controller() -> Any:
    """Return a controller of the thread pools. It is slow to make, so it is made once."""
    import sklearn.ensemble  # noqa: F401  The controller sees only the libraries that are already loaded.
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()

"""Loops that NumPy cannot express, compiled by numba."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache, wraps
from typing import Any, TypeVar, cast

import numpy as np

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F) -> F:
    """It is compiled at its first call, and kept on disk. It gets its arrays read-only, and calls no other kernel."""

    @cache
    def compiled() -> Any:
        import numba

        # Sums may be regrouped, so that the processor adds several terms at a time.
        lazy = numba.njit(function, error_model="numpy", fastmath={"reassoc", "contract"})
        with suppress(RuntimeError):  # No folder can be written, as in some containers.
            lazy.enable_caching()
        return lazy

    @wraps(function)
    def call(*arguments: Any) -> Any:
        return compiled()(*map(_one_type, arguments))

    return cast(F, call)


def _one_type(value: Any) -> Any:
    """numba would compile anew for each layout of an array."""
    if isinstance(value, np.ndarray):
        value = np.ascontiguousarray(value).view()
        value.flags.writeable = False
    return value

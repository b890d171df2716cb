"""Loops that NumPy cannot express, compiled by numba."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache, wraps
from typing import Any, TypeVar, cast

import numpy as np

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F) -> F:
    """Compile a function at its first call, and keep the result on disk if numba's cache works.

    A kernel gets its arrays read-only, and cannot call another kernel.
    """

    uses_disk = True

    @cache
    def compiled(on_disk: bool) -> Any:
        import numba

        # Sums may be regrouped, so that the processor adds several terms at a time.
        return numba.njit(function, cache=on_disk, error_model="numpy", fastmath={"reassoc", "contract"})

    @wraps(function)
    def call(*arguments: Any) -> Any:
        nonlocal uses_disk
        arguments = tuple(map(_one_type, arguments))
        if uses_disk:
            try:
                return compiled(on_disk=True)(*arguments)
            except Exception:  # numba passes on whatever a full, read-only or damaged cache raises.
                uses_disk = False
                with suppress(Exception):
                    compiled(on_disk=True).recompile()  # This empties a damaged cache for the next process.
        return compiled(on_disk=False)(*arguments)

    return cast(F, call)


def _one_type(value: Any) -> Any:
    """numba would compile anew for each layout of an array."""
    if isinstance(value, np.ndarray):
        value = np.ascontiguousarray(value).view()
        value.flags.writeable = False
    return value

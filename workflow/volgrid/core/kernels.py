"""The `@kernel` decorator, which compiles a loop with numba.

It is for recursions that NumPy cannot vectorise, such as a GARCH filter. Unlike a bare `numba.njit`, it imports numba
only at the first call, which keeps start-up fast, and it still works when numba's cache on disk does not.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import cache, wraps
from typing import Any, TypeVar, cast

import numpy as np

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile a function at its first call, and keep the machine code on disk if numba's cache works.

    A kernel gets its arrays read-only, takes no keyword arguments, and cannot call another kernel. Division by zero
    gives infinity or NaN, as in NumPy.
    """
    disk_cache_works = True

    @cache
    def compiled(on_disk: bool) -> Any:
        import numba

        # The two fastmath flags allow regrouped sums and fused multiply-adds, so that loops can be vectorised.
        return numba.njit(function, cache=on_disk, error_model="numpy", fastmath={"reassoc", "contract"})

    @wraps(function)
    def call(*arguments: Any) -> Any:
        nonlocal disk_cache_works
        arguments = tuple(map(_as_contiguous_read_only, arguments))
        if disk_cache_works:
            try:
                return compiled(on_disk=True)(*arguments)
            except Exception:  # numba passes on whatever a full, read-only or damaged cache raises.
                disk_cache_works = False
                with suppress(Exception):
                    compiled(on_disk=True).recompile()  # This empties a damaged cache for the next process.
        return compiled(on_disk=False)(*arguments)

    return cast(Function, call)


def _as_contiguous_read_only(value: Any) -> Any:
    """Give every array the same numba type, since each memory layout and write flag would be compiled separately."""
    if isinstance(value, np.ndarray):
        value = np.ascontiguousarray(value).view()
        value.flags.writeable = False
    return value

"""The one way in which this package compiles a function."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(**options: Any) -> Callable[[Function], Function]:
    """Compile with numba at first call, without the GIL, and cache the result where possible.

    numba's cache does not notice a change to a callee in another file: after one, delete the
    caller's `__pycache__`.
    """
    options = {"nogil": True, "error_model": "numpy", **options}

    def compile_function(function: Function) -> Function:
        try:
            return cast(Function, numba.njit(cache=True, **options)(function))
        except RuntimeError:  # numba found no writable cache folder
            return cast(Function, numba.njit(**options)(function))

    return compile_function

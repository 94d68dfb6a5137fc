"""The decorator for every Numba kernel.

A kernel may call only kernels, and read only constants, of its own file: Numba notices edits to
that file alone, and would otherwise keep running stale code after an upgrade.
"""

import contextlib
from collections.abc import Callable
from functools import cached_property
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import CompileResultCacheImpl, FunctionCache, NullCache
from numba.core.environment import Environment
from numba.core.runtime import rtsys

Function = TypeVar("Function", bound=Callable[..., Any])

# Enough for sums to vectorise, while infinities and NaNs keep their meaning.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz"}


class _LeanEntries(CompileResultCacheImpl):  # type: ignore[misc]
    """Numba stores the module of every helper that a kernel calls, and imports each on loading.

    That is much of its compiler, and SciPy. Compiled code needs only the helpers' constants.
    """

    def reduce(self, compiled: Any) -> tuple[Any, ...]:
        def lean(helper: Any) -> Any:
            copy = Environment({"__name__": __name__})
            copy.consts[:], copy.env_name = helper.consts, helper.env_name
            return copy

        return tuple(
            tuple(lean(e) if isinstance(e, Environment) else e for e in part)
            if type(part) is tuple
            else part
            for part in super().reduce(compiled)
        )


class _Files(FunctionCache):  # type: ignore[misc]
    _impl_class = _LeanEntries


class _ForgivingCache(NullCache):  # type: ignore[misc]
    """Opened on first use. A damaged or unwritable one costs a compilation, not the start-up."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    @cached_property
    def _files(self) -> FunctionCache:
        return _Files(self._function)

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            # Numba's own first imports and registers its whole compiler, which loading never uses.
            rtsys.initialize(context)
            return self._files._load_overload(signature, context)
        except Exception:  # unpickling a damaged file can raise anything
            with contextlib.suppress(OSError, RuntimeError):  # the second if no folder is writable
                self._files.flush()
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with contextlib.suppress(Exception):  # saving reads the damaged index first
            self._files.save_overload(signature, compiled)


def kernel(function: Function) -> Function:
    """Compile on first use, cached on disk, releasing the GIL."""
    compiled = numba.njit(nogil=True, fastmath=_FAST_MATH, error_model="numpy")(function)
    compiled._cache = _ForgivingCache(function)
    return cast(Function, compiled)


def is_cached(compiled: Any) -> bool:
    with contextlib.suppress(Exception):  # as in loading
        return bool(compiled._cache._files._cache_file._load_index())
    return False


def inlined(function: Function) -> Function:
    """A small helper pasted into the kernels that call it, so that their loops still vectorise.

    It also rounds alike when freshly compiled and when cached, which a called kernel may not.
    """
    return cast(Function, numba.njit(inline="always")(function))

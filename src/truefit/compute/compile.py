"""The one way that truefit compiles a function."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
import numba.extending
import numpy as np
from numpy.typing import DTypeLike, NDArray

from truefit.compute.cache import CodeCache

Function = TypeVar("Function", bound=Callable[..., Any])
Array = NDArray[Any]

# Lets a sum vectorise. Unlike `fastmath=True` it keeps NaN and infinity, but it does break
# compensated sums.
REORDER = ("reassoc", "contract", "nsz")

JIT_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}

# A literal 0 is a type of its own to Numba, and would compile the callee a second time.
ZERO = cast(int, np.int64(0))

# Numba's annotations omit some options and settings, and miscount an intrinsic's arguments.
_njit: Any = numba.njit
intrinsic: Any = numba.extending.intrinsic
settings: Any = numba.config

if settings.DISABLE_JIT:
    raise ImportError(
        "truefit cannot run with NUMBA_DISABLE_JIT set, since its vector instructions exist only "
        "in compiled code. Unset the variable for this process."
    )


def compiled(
    *, fastmath: Iterable[str] = (), allocates: bool = False
) -> Callable[[Function], Function]:
    """Compile on first use, release the GIL, and keep the machine code on disk if possible.

    Division by zero gives infinity or NaN, as in NumPy. Return only numbers and plain tuples:
    wrapping an array runs Python code, and a Ctrl-C that lands there becomes a SystemError.

    Counting references to arrays can cost more than a short loop does, so it is off, and with it
    the making of arrays ("NRT required but not enabled"), unless the function `allocates`. Such a
    function must not take an array back from a subroutine, which has not counted it.
    """

    def decorate(function: Function) -> Function:
        dispatcher = _jit(function, fastmath, _nrt=allocates)
        with suppress(OSError, AttributeError):  # no source files to read, or Numba has changed
            dispatcher._cache = CodeCache(function, dispatcher._cache)
        return cast(Function, dispatcher)

    return decorate


def subroutine(*, fastmath: Iterable[str] = ()) -> Callable[[Function], Function]:
    """Compile a function that only compiled code calls. It is inlined there, and cached with it."""

    def decorate(function: Function) -> Function:
        options = {"_nrt": False, "no_cpython_wrapper": True, "forceinline": True}
        return cast(Function, _jit(function, fastmath, **options))

    return decorate


def _jit(function: Callable[..., Any], fastmath: Iterable[str], **options: bool) -> Any:
    return _njit(**JIT_OPTIONS, fastmath=set(fastmath) or False, **options)(function)


def frozen(values: Any, dtype: DTypeLike | None = None) -> Array:
    """A contiguous read-only view (a copy only if needed).

    Numba compiles again for each layout and for read-only data; this makes them all one type.
    """
    view = np.ascontiguousarray(values, dtype).view()
    view.setflags(write=False)
    return view

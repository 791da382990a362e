"""Compile a scalar inner loop with Numba when it is first called."""

from collections.abc import Callable, Iterable
from functools import cache, wraps
from typing import Any

# The types of arguments that a loop only reads, and of those that it writes.
ANY_MATRIX = "Array(float64, 2, 'A', True)"
ANY_VECTOR = "Array(float64, 1, 'A', True)"
MATRIX = "Array(float64, 2, 'C', True)"
VECTOR = "Array(float64, 1, 'C', True)"
MATRIX_OUT, VECTOR_OUT = "float64[:, ::1]", "float64[::1]"

# As `fastmath`, this lets a sum be taken several terms at a time.
ANY_ORDER = {"reassoc", "contract"}

# No loop is called from C, and an entry point for that takes time to compile.
_LEAN: dict[str, Any] = {"no_cfunc_wrapper": True}

# Each compiled loop's source, the functions it calls, and its options.
_LOOPS: dict[Any, tuple[Any, Iterable[Any], dict[str, Any]]] = {}


def compiled[**P, R](
    *types: str, calls: Iterable[Callable[..., Any]] = (), **numba_options: Any
) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Decorate a loop so that Numba is imported, and its disk cache read, on first use.

    With the `types` of its arguments the loop is compiled once, and otherwise once for
    each kind of array that it meets. `calls` lists the functions that it calls.
    Compiled code does not see Ctrl-C, so a loop should do a bounded amount of work.
    """

    numba_options |= _LEAN

    def decorate(loop: Callable[P, R]) -> Callable[P, R]:
        @cache
        def machine_code() -> Callable[P, R]:
            import numba

            for function in calls:
                _allow_in_compiled_code(function)
            signature: list[Any] = [f"({', '.join(types)},)"] if types else []
            jit: Any = numba.njit
            return jit(*signature, cache=True, nogil=True, **numba_options)(loop)

        @wraps(loop)
        def run(*args: P.args, **kwargs: P.kwargs) -> R:
            return machine_code()(*args, **kwargs)

        _LOOPS[run] = loop, calls, numba_options
        return run

    return decorate


@cache
def _allow_in_compiled_code(function: Callable[..., Any]) -> None:
    from numba.extending import overload

    source, calls, options = _LOOPS.get(function, (function, (), _LEAN))
    for inner in calls:
        _allow_in_compiled_code(inner)
    overload(function, jit_options=options, strict=False)(lambda *_: source)

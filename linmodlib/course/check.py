"""Checks for assignments. A failed one says what is probably wrong."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from linmodlib.course._solver_watch import SolverWatch, tracing

_FACTORS = {
    -1.0: "the negative of",
    0.5: "half",
    2.0: "twice",
    -0.5: "minus half",
    -2.0: "minus twice",
}


class CheckFailed(AssertionError):
    """An answer is not right yet."""

    def _render_traceback_(self) -> list[str]:
        # IPython shows this in place of a traceback through the checking code.
        return [f"Not yet: {self}"]


def that(condition: Any, message: str) -> None:
    """Fail with `message` unless `condition` holds, in every entry if an array."""
    if not np.all(condition):
        raise CheckFailed(message)


def numbers(name: str, value: Any, shape: tuple[int, ...]) -> np.ndarray:
    """Return `value` as an array, or fail unless it is finite and has this shape."""
    that(value is not None, f"{name} is None. Is a `return` missing?")
    try:
        array = np.asarray(value, dtype=float)
    except TypeError, ValueError:
        kind = type(value).__name__
        raise CheckFailed(f"{name} should be numbers, but is a {kind}.") from None
    if shape == () and array.size == 1:
        array = array.reshape(())
    wanted = f"have shape {shape}" if shape else "be one number"
    that(array.shape == shape, f"{name} should {wanted}, but has shape {array.shape}.")
    that(np.isfinite(array), f"{name} holds NaN or infinity.")
    return array


def close(
    name: str,
    value: Any,
    expected: ArrayLike,
    *,
    rtol: float = 1e-6,
    atol: float = 1e-9,
    mistakes: Mapping[str, ArrayLike] | None = None,
    n: int | None = None,
    against: str = "the expected value",
) -> None:
    """Fail unless no entry is further off than atol + rtol * max|expected|.

    `mistakes` maps advice to the value that a known mistake gives. Wrong signs,
    factors of 2 and, given the number of samples, factors of `n` are recognised.
    """
    target = np.asarray(expected, dtype=float)
    found = numbers(name, value, target.shape)

    def matches(other: ArrayLike) -> bool:
        wanted = np.asarray(other, dtype=float)
        tolerance = atol + rtol * np.abs(wanted).max(initial=0.0)
        return bool(np.all(np.abs(found - wanted) <= tolerance))

    if matches(target):
        return
    for advice, mistaken in (mistakes or {}).items():
        that(not matches(mistaken), f"{name} is not right. {advice}")
    factors = dict(_FACTORS)
    if n is not None and n > 2:
        factors |= {n: f"n = {n} times", 1 / n: f"1/n = 1/{n} times"}
    for factor, words in factors.items():
        that(not matches(factor * target), f"{name} is {words} {against}.")
    raise CheckFailed(_worst_entry(name, found, target, against))


def gradient(
    function: Callable[[np.ndarray], Any],
    claimed: Any,
    at: ArrayLike,
    *,
    name: str = "your gradient",
    n: int | None = None,
    mistakes: Mapping[str, ArrayLike] | None = None,
) -> None:
    """Compare `claimed` with central differences of `function` at the point `at`."""
    point = np.asarray(at, dtype=float)
    numerical = np.empty(point.shape)
    for index in np.ndindex(point.shape):
        step = np.zeros(point.shape)
        step[index] = 1e-5 * max(1.0, abs(float(point[index])))
        rise = function(point + step) - function(point - step)
        numerical[index] = rise / (2 * step[index])
    close(
        name,
        claimed,
        numerical,
        rtol=1e-5,
        atol=1e-7,
        mistakes=mistakes,
        n=n,
        against="the numerical one",
    )


@contextmanager
def own_work(allow: Sequence[str] = (), forbid: Sequence[str] = ()) -> Iterator[None]:
    """Fail if the block calls a library's solver. Linear algebra is always fine.

    `allow` and `forbid` take public dotted names: "scipy.optimize.linprog".
    """
    watch = SolverWatch(allow, forbid)
    with tracing(watch):
        yield
    that(
        watch.called is None,
        f"your answer calls {watch.called}. That earns no marks here: write the "
        "method yourself.",
    )


@contextmanager
def oracle() -> Iterator[None]:
    """Let a test's own reference use any solver. Also a decorator: `@oracle()`."""
    with tracing(None):
        yield


@contextmanager
def part(
    marks: float, label: str, allow: Sequence[str] = (), forbid: Sequence[str] = ()
) -> Iterator[None]:
    """Mark out a part of a hidden test: `marks` if it raises nothing and is own work.

    The student's feedback shows `label`, and whether the part passed.
    """
    with own_work(allow, forbid):
        yield


def passed() -> None:
    """End a visible check."""
    print("These checks pass. The hidden tests use other inputs.")


def _worst_entry(name: str, found: np.ndarray, target: np.ndarray, against: str) -> str:
    if not target.shape:
        return f"{name} is {found:.8g}, but {against} is {target:.8g}."
    worst = np.unravel_index(np.argmax(np.abs(found - target)), target.shape)
    return (
        f"{name} differs from {against}, most of all at {[int(i) for i in worst]}: "
        f"{found[worst]:.8g} in place of {target[worst]:.8g}."
    )

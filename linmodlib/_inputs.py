"""Turn what users pass into float64 arrays, or say exactly what is wrong with it."""

from collections.abc import Sequence
from math import isfinite
from numbers import Integral, Real
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.utils.validation import check_array, column_or_1d

from linmodlib._threads import in_parallel, threads_for
from linmodlib._types import Array

_NUMERIC_KINDS = "fiub"
_TIME_KINDS = "mM"
_SHARED_ENTRIES = 2**20


def check_number(
    name: str,
    value: Any,
    *,
    minimum: float = 0.0,
    maximum: float = np.inf,
    strict: bool = False,
) -> float:
    """Return a finite parameter within the bounds; `strict` excludes the minimum."""
    if isinstance(value, (float, Real)) and not isinstance(value, bool):
        number = float(value)
        above = number > minimum if strict else number >= minimum
        if above and number <= maximum and isfinite(number):
            return number
    lower = f"greater than {minimum:g}" if strict else f"at least {minimum:g}"
    upper = f" and at most {maximum:g}" if np.isfinite(maximum) else ""
    raise ValueError(f"{name} must be a finite number, {lower}{upper}; got {value!r}.")


def check_count(name: str, value: Any, *, minimum: int = 1) -> int:
    """Return a whole-number parameter that is at least `minimum`."""
    if (
        isinstance(value, bool)
        or not isinstance(value, (int, Integral))
        or value < minimum
    ):
        raise ValueError(
            f"{name} must be a whole number, at least {minimum}; got {value!r}."
        )
    return int(value)


def check_choice(name: str, value: Any, choices: Sequence[Any]) -> None:
    """Refuse a parameter that is not one of the choices."""
    if value not in choices:
        raise ValueError(f"{name} must be one of {list(choices)}; got {value!r}.")


def column_names(X: Any) -> list[Any] | None:
    """Return a table's column labels, of any type, or None for a plain array."""
    return list(X.columns) if hasattr(X, "columns") else None


def as_matrix(X: Any, name: str = "X", *, check_finite: bool = True) -> Array:
    """Return X as a float64 array of shape (n, d), without a copy where it is one.

    A caller that passes `check_finite=False` finds NaN and infinity in its own pass
    over the data, and then calls :func:`require_finite` to report them.
    """
    if not isinstance(X, np.ndarray) and issparse(X):
        raise TypeError(
            f"{name} is sparse, and linmodlib needs dense data: pass {name}.toarray()."
        )
    names = column_names(X)
    matrix = _to_floats(X, name, names)
    if matrix.ndim != 2 or matrix.size == 0:
        check_array(matrix, input_name=name)  # raises, saying how to reshape
    if check_finite:
        require_finite(matrix, name, names)
    return matrix


def as_vector(values: Any, name: str, n_rows: int) -> Array:
    """Return one finite float64 number for each of `n_rows` rows."""
    vector = as_column(_to_floats(values, name, None), name, n_rows)
    with threads_for(n_rows):  # once woken, BLAS's threads would hinder a fit's
        require_finite(vector, name)
    return vector


def as_column(values: np.ndarray, name: str, n_rows: int) -> np.ndarray:
    """Return `values` with shape (n_rows,), accepting a single column."""
    if values.ndim != 1:
        values = column_or_1d(values, input_name=name, warn=True)
    if len(values) != n_rows:
        raise ValueError(
            f"X has {n_rows} rows but {name} has {len(values)}: "
            "inconsistent numbers of samples."
        )
    return values


def require_rows(X: Array, y: Array, weights: Array | None) -> None:
    """Refuse a y or weights that do not match X, since compiled loops trust them to."""
    for name, values in (("y", y), ("weights", weights)):
        if values is not None and (X.ndim != 2 or values.shape != X.shape[:1]):
            raise ValueError(
                f"X must have shape (n, d) and {name} shape (n,); got {X.shape} and "
                f"{values.shape}."
            )


def require_finite(
    values: Array, name: str = "X", names: Sequence[Any] | None = None
) -> None:
    """Raise an error that names the first NaN or infinity, if there is one."""
    flat = values.ravel(order="K")
    # One BLAS pass is finite only if every entry is, and needs no temporary array.
    # BLAS threads, once woken, would spin and slow the fit's own.
    if flat.size < _SHARED_ENTRIES:
        with threads_for(flat.size):
            squares = [np.vdot(flat, flat)]
    else:
        pieces = np.array_split(flat, 2 * (flat.size // _SHARED_ENTRIES))
        squares = in_parallel(lambda x: np.vdot(x, x), pieces, "Checking")
    if isfinite(sum(map(float, squares))):
        return
    bad = ~np.isfinite(values)
    if bad.any():
        place = np.unravel_index(bad.argmax(), bad.shape)
        what = "a missing value (NaN)" if np.isnan(values[place]) else "infinity"
        raise ValueError(
            f"{name} has {what} {_describe(place, names)}. Drop that row or fill it in."
        )
    place = np.unravel_index(np.abs(values).argmax(), values.shape)
    raise ValueError(
        f"{name} has {values[place]:.3g} {_describe(place, names)}, so large that "
        "sums of squares overflow. Use larger units."
    )


def _to_floats(data: Any, name: str, names: Sequence[Any] | None) -> Array:
    if type(data) is not np.ndarray and np.ma.isMaskedArray(data):
        data = np.ma.filled(data.astype(np.float64), np.nan)
    cells = np.asarray(data)
    if cells.dtype.kind in _NUMERIC_KINDS:
        return cells.astype(np.float64, copy=False)
    if cells.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: {name} must be real.")
    if cells.dtype.kind not in _TIME_KINDS:
        try:
            return cells.astype(np.float64)
        except TypeError, ValueError:
            pass
    return _convert_cell_by_cell(cells, name, names)


def _convert_cell_by_cell(
    cells: np.ndarray, name: str, names: Sequence[Any] | None
) -> Array:
    """Find the cell that is no number. Gaps marked pandas.NA become NaN."""
    from pandas import isna

    numbers = np.full(cells.shape, np.nan)
    for place in map(tuple, np.argwhere(~isna(cells))):
        cell = cells[place]
        where = _describe(place, names)
        if isinstance(cell, np.datetime64 | np.timedelta64) or hasattr(
            cell, "resolution"
        ):
            raise ValueError(
                f"{name} has the date or time {cell} {where}. Convert it to a "
                "number, such as days since the first one."
            )
        try:
            numbers[place] = float(cell)
        except ValueError:
            raise ValueError(
                f"{name} has the text {str(cell)!r} {where}. Convert it to a number: "
                "pandas.read_csv(decimal=',') reads decimal commas, and "
                "pandas.get_dummies encodes categories."
            ) from None
        except TypeError as error:
            raise TypeError(f"{name} has {cell!r} {where}: {error}") from None
    return numbers


def _describe(place: tuple[Any, ...], names: Sequence[Any] | None) -> str:
    if len(place) != 2:
        return f"in row {place[0] if place else 0} (counting from 0)"
    row, column = map(int, place)
    label = column if names is None else names[column]
    return f"in column {label!r}, first in row {row} (counting from 0)"

"""Class labels of any ordinary type, turned into the codes 0, 1, ..., K - 1."""

from typing import Any

import numpy as np

from linmodlib._inputs import as_column, require_finite
from linmodlib._types import Indices


def encode_labels(y: Any, n_rows: int) -> tuple[np.ndarray, Indices]:
    """Return the sorted distinct labels, and each row's position among them."""
    labels = np.asarray(y)
    if labels.dtype.kind == "U" and not isinstance(y, np.ndarray):
        labels = np.asarray(y, dtype=object)  # or NumPy would read a NaN as "nan"
    labels = as_column(labels, "y", n_rows)
    if labels.dtype.kind == "O":
        return _encode_objects(labels)
    if labels.dtype.kind == "c":
        raise ValueError("Complex data not supported: y must hold class labels.")
    if labels.dtype.kind == "f":
        require_finite(labels, "y")
        if (fractional := labels != np.round(labels)).any():
            raise ValueError(
                f"Unknown label type: y looks continuous, with {labels[fractional][0]} "
                f"in row {fractional.argmax()}. Use a regressor, or pass the labels "
                "as text or whole numbers."
            )
    if labels.dtype.kind in "iub" and 0 <= labels.min() <= labels.max() < len(labels):
        codes = labels.astype(np.intp, copy=False)  # counting is quicker than sorting
        present = np.bincount(codes) > 0
        classes = present.nonzero()[0].astype(labels.dtype)
        return classes, codes if len(classes) == len(present) else (
            present.cumsum() - 1
        )[codes]
    classes = np.unique(labels)
    return classes, np.searchsorted(classes, labels)


def _encode_objects(labels: np.ndarray) -> tuple[np.ndarray, Indices]:
    from pandas import factorize

    codes, distinct = factorize(labels, sort=True)
    if codes.min() < 0:
        raise ValueError(
            f"y has a missing label (NaN) in row {codes.argmin()} (counting from 0). "
            "Drop that row or fill it in."
        )
    is_text = [isinstance(label, str) for label in distinct]
    if all(is_text):
        return distinct, codes
    if any(is_text):
        raise ValueError(
            f"y mixes text with other labels, such as {distinct[0]!r} and "
            f"{distinct[-1]!r}. Give all labels one type."
        )
    plain = np.array(distinct.tolist())
    if plain.dtype.kind in "fiub":
        return encode_labels(plain[codes], len(codes))
    return distinct, codes

"""The caller's lists, arrays and tensors as NumPy arrays of a known shape."""

from __future__ import annotations

from typing import Any

import numpy as np

from .errors import InputError


def floats(values: Any) -> Any:
    """A float64 copy of a list, an array, or a tensor of any type on any device."""
    return np.array(values.tolist() if hasattr(values, "detach") else values, np.float64)


def rows(values: Any, name: str, *widths: int) -> Any:
    """One row per object, of one of these widths.

    Another shape is refused and never reshaped, because that would mix up the objects' numbers.
    """
    table = floats(values)
    if not table.size:
        return np.zeros((0, widths[0]))
    if table.ndim < 2:
        table = table.reshape((-1, 1) if widths == (1,) else (1, -1))
    if table.ndim != 2 or table.shape[1] not in widths:
        shapes = " or ".join(f"(N, {width})" for width in widths)
        raise InputError(f"{name} has the shape {floats(values).shape}, and not {shapes}.")
    return table

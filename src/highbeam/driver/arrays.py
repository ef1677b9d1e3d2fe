"""The checks on the arrays that an evaluator is given."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from highbeam.schemas.errors import InputError, suggest

Arrays = Mapping[str, ArrayLike]

_KINDS = {float: ("fiu", "numbers"), int: ("iu", "integers"), bool: ("b", "booleans")}


def class_names(classes: Sequence[str]) -> tuple[str, ...]:
    """The names that an evaluator's integer `labels` stand for."""
    names = tuple(map(str, classes))
    if isinstance(classes, str) or len(set(names)) < len(names):
        raise InputError(f"classes must be a list of different names, not {classes!r}.")
    return names


def require_keys(
    side: str, arrays: Arrays, required: Sequence[str], optional: Sequence[str] = ()
) -> None:
    """An unknown key is refused too, since a misspelt optional one would be lost in silence."""
    if not isinstance(arrays, Mapping):
        raise InputError(f"{side} must be a mapping with the keys {', '.join(required)}.")
    for key in arrays:
        if key not in (known := [*required, *optional]):
            raise InputError(f"{side} has the unknown key {key!r}. {suggest(str(key), known)}")
    if absent := [key for key in required if key not in arrays]:
        raise InputError(f"{side} lacks the key {absent[0]!r}.")


def as_array(
    name: str, values: ArrayLike, kind: type, shape: Sequence[int | None], *, copy: bool = True
) -> NDArray[Any]:
    """`values` as float64, int64 or bool. None in `shape` allows any length."""
    kinds, described = _KINDS[kind]
    try:
        array = np.asarray(values)
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"{name} is not an array: {error}") from None
    if array.shape == (0,):
        array = array.reshape(0, *(size or 0 for size in shape[1:]))
    if array.size and array.dtype.kind not in kinds:
        raise InputError(f"{name} must hold {described}, not {array.dtype}.")
    if array.ndim != len(shape) or any(
        size not in (None, found) for size, found in zip(shape, array.shape, strict=True)
    ):
        wanted = ", ".join("N" if size is None else str(size) for size in shape)
        raise InputError(f"{name} must have shape ({wanted}), not {array.shape}.")
    return array.astype(kind, copy=copy)

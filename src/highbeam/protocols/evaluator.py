"""What the in-process evaluators share: their state, and the checks on arrays."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Generic, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from highbeam.schemas.benchmark import S
from highbeam.schemas.checks import Finding
from highbeam.schemas.errors import InputError, suggest

Part = TypeVar("Part")
Arrays = Mapping[str, ArrayLike]

_KINDS = {float: ("fiu", "numbers"), int: ("iu", "integers"), bool: ("b", "booleans")}


class Evaluator(Generic[S, Part]):
    """Keeps one immutable part for each `update`, so that merging is joining two lists."""

    def __init__(self, settings: S) -> None:
        self.settings = settings
        self._parts: list[Part] = []

    def merge(self, other: Self) -> Self:
        """Adds what `other` has seen, as if its updates had followed this evaluator's."""
        if type(other) is not type(self) or other._protocol() != self._protocol():
            raise InputError("Only evaluators of one kind and with equal settings can be merged.")
        self._parts = [*self._parts, *other._parts]
        return self

    def reset(self) -> None:
        """Forgets every update."""
        self._parts = []

    def _protocol(self) -> object:
        """What two evaluators must agree on to be merged."""
        return self.settings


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


def refuse_blocked(findings: Iterable[Finding]) -> None:
    """Raises for the first of the pipeline's checks that would block."""
    for finding in findings:
        if finding.blocks:
            raise InputError(
                f"{finding.failed} of {finding.examined} {finding.check.problem}: "
                f"{'; '.join(finding.examples)}. {finding.check.remedy}"
            )

"""What a result shows, stated without any renderer. Every string is plain text."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

Cell = str | int | float | None


@dataclass(frozen=True)
class Table:
    """Rows under a header. Floats are shown with `decimals` places, and None as a dash."""

    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    decimals: int = 3
    note: str = ""


@dataclass(frozen=True)
class Series:
    """One line, set of bars, polygon or row of a heat map. A None in both axes breaks a line."""

    name: str
    x: Sequence[Cell]
    y: Sequence[float | None]


@dataclass(frozen=True)
class Chart:
    """Series on shared axes. A `plan` is seen from above, with both axes to one scale."""

    title: str
    kind: Literal["line", "bar", "heatmap", "radar", "plan"]
    x_title: str
    y_title: str
    series: Sequence[Series]
    note: str = ""


@dataclass(frozen=True)
class Picture:
    title: str
    png: bytes
    note: str = ""


@dataclass(frozen=True)
class Section:
    """A titled part of a report."""

    title: str
    items: Sequence[Table | Chart | Picture]
    note: str = ""

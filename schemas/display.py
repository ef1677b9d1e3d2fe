"""What a result shows, stated without any renderer. Every string is plain text."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

Cell = str | int | float | None
Tone = Literal["good", "warning", "bad", "neutral"]

_FIGURES = re.compile(r"[-+]?\d+(\.\d+)?( (±|to) [-+]?[\d.]+)?( \([-+][\d.]+\*?\))?")


@dataclass(frozen=True)
class Table:
    """Rows under a header. Floats are shown with `decimals` places, and None as a dash.

    Where given, `tones` colours each row, and `links` lead from the cells of some columns, by
    their number, to relative paths. A `folded` table opens with a click. The `bold` cells are given
    by row and column.
    """

    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    decimals: int = 3
    note: str = ""
    tones: Sequence[Tone] = ()
    links: Mapping[int, Sequence[str | None]] = field(default_factory=dict)
    folded: bool = False
    bold: Sequence[tuple[int, int]] = ()

    def __post_init__(self) -> None:
        """Takes NumPy's numbers as Python's."""
        rows = [[c.item() if isinstance(c, np.generic) else c for c in row] for row in self.rows]
        object.__setattr__(self, "rows", rows)

    def numeric(self) -> list[bool]:
        """Whether each column holds only numbers, perhaps written out with their intervals."""
        return [
            all(not isinstance(cell, str) or _FIGURES.fullmatch(cell) for cell in cells)
            for _, *cells in zip(self.columns, *self.rows, strict=False)
        ]


@dataclass(frozen=True)
class Series:
    """One line, set of bars or row of a heat map. A None breaks a line.

    Where given, each point has an interval from `low` to `high`, a text in `hover`, and a tone.
    In a line chart, a series with no `y` at all marks faults that have no value, such as misses.
    """

    name: str
    x: Sequence[Cell]
    y: Sequence[float | None]
    low: Sequence[float | None] = ()
    high: Sequence[float | None] = ()
    hover: Sequence[str] = ()
    tones: Sequence[Tone] = ()

    @property
    def marks_faults(self) -> bool:
        return len(self.y) == 0


@dataclass(frozen=True)
class Chart:
    """Series on shared axes."""

    title: str
    kind: Literal["line", "bar", "heatmap"]
    x_title: str
    y_title: str
    series: Sequence[Series]
    note: str = ""


class Box(NamedTuple):
    """Seen from above, in the vehicle's frame. `kind` decides its colour, and is in the legend."""

    kind: str
    forward_m: float
    left_m: float
    length: float
    width: float
    heading: float
    text: str


class Trail(NamedTuple):
    """An object's positions over time, as forward and left. Each has a `kind` and a text."""

    points: Sequence[tuple[str, float, float, str]]


@dataclass(frozen=True)
class TopView:
    """Boxes or trails from above. With `vehicle`, it stands at the origin and faces forward."""

    title: str
    boxes: Sequence[Box]
    note: str = ""
    trails: Sequence[Trail] = ()
    vehicle: bool = True
    cropped: bool = False
    """Whether some of the sample's boxes are left out."""


class Entry(NamedTuple):
    """A row of an `Explorer`: its cells, what it is under each filter, and where its box is."""

    cells: Sequence[Cell]
    groups: Sequence[Sequence[str]]
    sample: str
    at: tuple[float, float] | None


@dataclass(frozen=True)
class Explorer:
    """A list to filter and sort. Choosing a row shows the `views` of its sample side by side."""

    title: str
    columns: Sequence[str]
    filters: Sequence[str]
    entries: Sequence[Entry]
    views: Mapping[str, Sequence[TopView]]
    note: str = ""
    unlisted: int = 0
    """How many more rows there would be, had the list not been cut."""


@dataclass(frozen=True)
class Picture:
    title: str
    png: bytes
    note: str = ""


@dataclass(frozen=True)
class Section:
    """A titled part of a report."""

    title: str
    items: Sequence[Table | Chart | TopView | Explorer | Picture]
    note: str = ""


@dataclass(frozen=True)
class Figure:
    """A headline number. `note` is a short line below it, such as its change."""

    label: str
    value: Cell
    note: str = ""
    tone: Tone = "neutral"


@dataclass(frozen=True)
class Notice:
    """Something to know before trusting the figures, with its examples and its remedy.

    `links` lead from their texts to relative paths.
    """

    text: str
    details: Sequence[str] = ()
    remedy: str = ""
    tone: Tone = "warning"
    links: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Page:
    """A report, in the order that it is read. `verdict` is one sentence."""

    title: str
    verdict: str
    tone: Tone
    subtitle: str = ""
    notices: Sequence[Notice] = ()
    figures: Sequence[Figure] = ()
    sections: Sequence[Section] = ()


def format_cell(cell: Cell, decimals: int) -> str:
    if cell is None:
        return "-"
    if isinstance(cell, float):
        return f"{cell:z.{decimals}f}"
    return f"{cell:,}" if isinstance(cell, int) else printable(cell)


def abridged(names: Sequence[str], most: int = 3) -> str:
    shown = ", ".join(names[:most])
    return f"{shown} and {len(names) - most:,} more" if len(names) > most else shown


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def sentence(words: str) -> str:
    return f"{words[:1].upper()}{words[1:]}."


def printable(text: str) -> str:
    """Users' text with its control characters spelt out, so that it cannot drive a terminal."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", lambda found: repr(found[0])[1:-1], text)

"""From the user's column names to highbeam's, and a name for each frame that has only a time."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import polars as pl

from highbeam.detection.box_tables.columns import SAMPLE
from highbeam.detection.box_tables.logs.settings import LogSettings
from highbeam.detection.settings import SliceSettings
from highbeam.detection.view import OF_PREDICTIONS
from highbeam.formats.tables import OWN, Column
from highbeam.formats.tables.columns import fold, locate
from highbeam.formats.tables.formats import Span
from highbeam.formats.tables.pieces import Piece, TableFile
from highbeam.schemas.errors import InputError, suggest
from highbeam.schemas.settings import Settings


def users_names(given: Mapping[str, str], known: Sequence[Column], setting: str) -> dict[str, str]:
    """The setting `given`, by each column's main name. Any name of a column may be its key."""
    named = [each for each in known if each.name.isidentifier()]
    main = {name: each.name for each in named for name in (*each.fallbacks, *each.aliases)}
    main |= {each.name: each.name for each in named}
    names: dict[str, str] = {}
    for key, name in given.items():
        if fold(key) not in main:
            raise InputError(
                f"{setting} has the key {key!r}, which is no column of highbeam's. Write "
                f"highbeam's name first, as in {{class: label}}. {suggest(key, main)}"
            )
        if fold(name) in map(fold, names.values()):
            raise InputError(f"{setting} gives {name!r} for two columns.")
        names[main[fold(key)]] = name
    return names


def renamed(columns: Sequence[Column], names: Mapping[str, str]) -> list[Column]:
    """A table that lacks the user's name is read by highbeam's, so one setting serves them all."""
    return [replace(each, preferred=names.get(each.name, each.preferred)) for each in columns]


def require_used(names: Mapping[str, str], headers: Collection[str], setting: str) -> None:
    """A misspelt name must not pass as a column that is absent, or is read by another name."""
    for name in (name for name in names.values() if fold(name) not in map(fold, headers)):
        raise InputError(f"{setting} names {name!r}, which is no column. {suggest(name, headers)}")


def sliced_columns(
    settings: Settings, header: Sequence[str], taken: Sequence[Column]
) -> list[Column]:
    """The predictions' own columns that a slice or a metric uses. Others would only cost time."""
    if not isinstance(settings, SliceSettings):
        return []
    used = settings.used_columns
    used |= {name.removeprefix(OF_PREDICTIONS) for name in used}
    free = set(map(fold, header)).difference(map(fold, locate(taken, header, "").values()))
    return [
        Column(OWN + name, pl.String, required=False, fallbacks=[name], lenient=True)
        for name in sorted(free & used)
    ]


def pairs_by_time(settings: LogSettings, *present: Collection[str]) -> bool:
    """`present` has, for each table, which of `sample`, `scene` and `timestamp` it has."""
    if any("sample" not in each and "timestamp" in each for each in present):
        return True
    timed = all("scene" in each and "timestamp" in each for each in present)
    return timed and settings.time_tolerance_s is not None


@dataclass(frozen=True)
class TimedSpan:
    """Rows without a `sample`. Each frame is named `SCENE/TIMESTAMP`."""

    rows: Span

    @property
    def file(self) -> TableFile:
        return self.rows.file

    @property
    def weight(self) -> float:
        return self.rows.weight

    def read(self, columns: Sequence[Column]) -> Iterator[Piece]:
        for piece in self.rows.read([each for each in columns if each.name != SAMPLE.name]):
            keys = piece.rows.select("scene", "timestamp")
            starts = keys.select(
                pl.any_horizontal(pl.all().ne_missing(pl.all().shift()))
            ).to_series()
            starts = starts.scatter(0, True) if len(starts) else starts
            names = keys.filter(starts).select(pl.concat_str(pl.all(), separator="/")).to_series()
            rows = piece.rows.with_columns(sample=names.gather(starts.cum_sum() - 1))
            yield replace(piece, rows=rows, header=piece.header and [*piece.header, SAMPLE.name])

"""Classes: which names mean the same one, and what a run's tallies say of them."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import TypeVar
from unicodedata import normalize

import polars as pl

from highbeam.detection.box_tables import checks
from highbeam.detection.box_tables.settings import BoxTableSettings
from highbeam.detection.settings import folded
from highbeam.quality.coverage import check_any_label, check_any_prediction
from highbeam.schemas.benchmark import Totals
from highbeam.schemas.checks import EXAMPLES, Finding
from highbeam.schemas.display import Cell, Table
from highbeam.schemas.errors import InputError, suggest

T = TypeVar("T")

LEFT_OUT = "left out by "
"""Starts the tallies of labels that are not scored. The reason follows."""


def of_class(values: Mapping[str, T], name: str, default: T) -> T:
    """What a setting by class says of the class `name`."""
    same = (value for key, value in values.items() if folded(key) == folded(name))
    return values[name] if name in values else next(same, default)


def common_spellings(*tables: Counter[tuple[str, str]]) -> dict[str, str]:
    """The names to replace, from each table's `counts`. A class is spelt as in most of its labels.

    The predictions come last, so that no model changes the names of the metrics.
    """
    written = [
        name
        for counts in tables
        for (column, name), _ in sorted(counts.items(), key=lambda each: (-each[1], each[0]))
        if column == "class"
    ]
    chosen = {folded(name): name.strip() for name in reversed(written)}
    return {name: chosen[folded(name)] for name in written if chosen[folded(name)] != name}


def require_one_spelling(settings: BoxTableSettings) -> None:
    """A setting by class may not tell two spellings of one class apart."""
    listed = {name: name for name in settings.listed_classes}
    for values in (listed, settings.category_map, settings.class_range, settings.min_range):
        first: dict[str, str] = {}
        for name, value in values.items():
            if values[other := first.setdefault(folded(name), name)] != value:
                raise InputError(
                    f"The settings tell {other!r} from {name!r}, which are one class. Keep one."
                )


def tally(kind: str, boxes: pl.DataFrame) -> dict[str, int]:
    """The boxes that are not ignored, as `KIND/CLASS`."""
    counts = (boxes.filter(ignore=False) if "ignore" in boxes else boxes)["class"].value_counts()
    return {f"{kind}/{name}": count for name, count in counts.iter_rows()}


def tallied(kind: str, totals: Totals) -> Counter[str]:
    """The run's sum of `tally`, by class."""
    parts = ((key.partition("/"), count) for key, count in totals.tallies.items())
    return Counter({name: count for (own, _, name), count in parts if own == kind})


def check_classes(totals: Totals, settings: BoxTableSettings) -> Iterator[Finding]:
    labels, predictions = tallied("labels", totals), tallied("predictions", totals)
    classes = list(settings.listed_classes or sorted(labels | predictions))
    counted, named = sum(labels[name] for name in classes), ", ".join(list(labels)[:20])
    yield check_any_label(counted, totals, f"The classes left are: {named or 'none'}.")
    yield check_any_prediction(totals, settings)
    if counted:
        unlabelled = [name for name in classes if not labels[name]]
        examples = (f"{name!r} has none. {suggest(name, labels)}" for name in unlabelled[:EXAMPLES])
        yield Finding(checks.CLASS_WITHOUT_LABELS, len(classes), len(unlabelled), tuple(examples))
    spellings = defaultdict(list)
    for name in sorted(labels):
        spellings[re.sub(r"[\s._]", "", normalize("NFKC", name).casefold())].append(repr(name))
    yield checks.SIMILAR_CLASSES.found(
        (" and ".join(names) for names in spellings.values() if len(names) > 1),
        examined=len(spellings),
    )
    if ranged := settings.class_range | settings.min_range:
        seen = list(labels | predictions | tallied(f"{LEFT_OUT}range", totals))
        unused = (name for name in ranged if folded(name) not in map(folded, seen))
        yield checks.UNUSED_RANGE.found(
            (f"{name!r}. {suggest(name, seen)}" for name in unused), examined=len(ranged)
        )


def left_out_tables(totals: Totals) -> list[Table]:
    """How many labels of each class are not scored, and why. No table if all are."""
    kinds = sorted({key.partition("/")[0] for key in totals.tallies if key.startswith(LEFT_OUT)})
    counts = [tallied(kind, totals) for kind in kinds]
    rows: list[list[Cell]] = [
        [name, sum(each[name] for each in counts), *(each[name] for each in counts)]
        for name in sorted(sum(counts, Counter[str]()))
    ]
    reasons = [f"by {kind.removeprefix(LEFT_OUT)}" for kind in kinds]
    return [Table("Labels left out", ["class", "labels", *reasons], rows)] if rows else []

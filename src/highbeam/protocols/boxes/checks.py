"""The input checks on boxes: those that block, and signs of another convention."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from unicodedata import normalize

import polars as pl

from highbeam.detection.box_tables import best_on_labels, check_origin
from highbeam.detection.recall_slots import SLOTS
from highbeam.protocols.boxes import settings as boxes
from highbeam.protocols.boxes.settings import BoxSettings
from highbeam.schemas.benchmark import Batch, Totals
from highbeam.schemas.checks import EXAMPLES, Finding
from highbeam.schemas.errors import suggest


def check_conventions(batch: Batch, _: BoxSettings) -> Batch:
    """Looks for faults that every box shares, which would otherwise show only as a low AP."""
    pairs = best_on_labels(batch)
    as_given = _ratio("dy", "dy_label") + _ratio("dz", "dz_label")
    exchanged = _ratio("dz", "dy_label") + _ratio("dy", "dz_label")
    return batch.noting(
        boxes.SIZE_ORDER.test(
            pairs.filter(_ratio("dy_label", "dz_label") > 0.1),
            2 * exchanged < as_given,
            pl.format(
                "sample {}, {}: dy and dz are {} and {}, and the label's {} and {}",
                *("sample", "class", "dy", "dz", "dy_label", "dz_label"),
            ),
        ),
        check_origin(pairs, boxes.ORIGIN_DIFFERS),
    )


def tally_classes(labels: pl.DataFrame, predictions: pl.DataFrame) -> dict[str, int]:
    """The boxes that are not ignored, as `labels/CLASS` and `predictions/CLASS`."""
    return {
        f"{side}/{name}": count
        for side, rows in (("labels", labels), ("predictions", predictions))
        for name, count in rows.filter(ignore=False).group_by("class").len().iter_rows()
    }


def check_classes(totals: Totals, settings: BoxSettings) -> Iterator[Finding]:
    """Judges the run's sum of `tally_classes`."""
    tallied = {"labels": Counter[str](), "predictions": Counter[str]()}
    for key, count in totals.tallies.items():
        side, _, name = key.partition("/")
        tallied[side][name] = count
    labels = tallied["labels"]
    classes = list(settings.by_class or sorted(labels | tallied["predictions"]))
    scored = [name for name in classes if labels[name]]
    yield boxes.NO_LABELS.found(
        [] if scored else [f"the truth's classes are: {', '.join(list(labels)[:20]) or 'none'}"],
        examined=1,
    )
    if scored:
        unlabelled = [name for name in classes if not labels[name]]
        examples = (f"{name!r} has none. {suggest(name, labels)}" for name in unlabelled[:EXAMPLES])
        yield Finding(boxes.CLASS_WITHOUT_LABELS, len(classes), len(unlabelled), tuple(examples))
    spellings = defaultdict(list)
    for name in sorted(labels):
        spellings[re.sub(r"[\s._]", "", normalize("NFKC", name).casefold())].append(repr(name))
    yield boxes.SIMILAR_CLASSES.found(
        (" and ".join(names) for names in spellings.values() if len(names) > 1),
        examined=len(spellings),
    )
    if settings.class_range:
        seen = list(labels | tallied["predictions"])
        unused = (f"{n!r}. {suggest(n, seen)}" for n in settings.class_range if n not in seen)
        yield boxes.UNUSED_RANGE.found(unused, examined=len(settings.class_range))
    if settings.interpolation != "all":
        yield boxes.FEW_LABELS.found(
            (f"{name} has {labels[name]}" for name in scored if labels[name] < SLOTS),
            examined=len(scored),
        )


def _ratio(one: str, other: str) -> pl.Expr:
    return (pl.col(one) / pl.col(other)).log().abs()

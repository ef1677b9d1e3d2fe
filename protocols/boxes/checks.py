"""The input checks on boxes: those that block, and signs of another convention."""

from collections import Counter
from collections.abc import Iterator, Mapping
from math import tau

import polars as pl

from highbeam.detection.recall_slots import SLOTS
from highbeam.protocols.boxes import settings as boxes
from highbeam.protocols.boxes.settings import BOX, BoxSettings
from highbeam.schemas.benchmark import Batch, Totals
from highbeam.schemas.checks import EXAMPLES, Check, Finding
from highbeam.schemas.errors import suggest

_SIZES = ("dx", "dy", "dz")


def check_boxes(rows: pl.DataFrame, place: pl.Expr) -> list[Finding]:
    """Checks labels or predictions. `place` names a row's place in the input."""
    unusable = {name: ~(pl.col(name).abs() <= boxes.MAX_MAGNITUDE).fill_null(False) for name in BOX}
    if "score" in rows.columns:
        unusable["score"] = ~pl.col("score").is_finite().fill_null(False)
    where = pl.format("{} (sample {})", place, "sample")

    def any_of(check: Check, faults: Mapping[str, pl.Expr]) -> Finding:
        values = (
            pl.when(fault).then(f"{name} is " + pl.col(name).cast(pl.String).fill_null("empty"))
            for name, fault in faults.items()
        )
        described = pl.concat_str(values, separator=", ", ignore_nulls=True)
        return check.test(rows, pl.any_horizontal(faults.values()), where + ": " + described)

    return [
        any_of(boxes.NOT_FINITE, unusable),
        any_of(boxes.SIZE_NOT_POSITIVE, {name: pl.col(name) <= 0 for name in _SIZES}),
        any_of(boxes.YAW_IN_DEGREES, {"yaw": (pl.col("yaw").abs() > 2 * tau) & ~unusable["yaw"]}),
        boxes.NO_CLASS.test(rows, pl.col("class").fill_null("") == "", where),
    ]


def check_crowding(samples: pl.DataFrame, source: str) -> Finding:
    """`samples` has each `sample` and its count of `rows`."""
    return boxes.TOO_MANY_BOXES.test(
        samples,
        pl.col("rows") > boxes.MAX_BOXES_PER_SAMPLE,
        pl.format("{}: sample {} has {} boxes", pl.lit(source), "sample", "rows"),
    )


def check_conventions(batch: Batch, _: BoxSettings) -> Batch:
    """Looks for faults that every box shares, which would otherwise show only as a low AP.

    The evidence is the best-scored prediction of each sample and class, with any label whose centre
    it shares when seen from above. Neither fault moves that centre.
    """
    pairs = (
        batch.predictions.filter(pl.col("score") == pl.max("score").over("sample", "class"))
        .unique(["sample", "class"], keep="first", maintain_order=True)
        .join(batch.labels, on=["sample", "class"], suffix="_label", maintain_order="left_right")
        .filter(
            (_gap("x") ** 2 + _gap("y") ** 2).sqrt() < pl.min_horizontal("dx_label", "dy_label") / 2
        )
    )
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
        boxes.ORIGIN_DIFFERS.test(
            pairs,
            (_gap("z").abs() / pl.col("dz_label")).is_between(0.3, 0.7),
            pl.format(
                "sample {}, {}: the centre is {} from that of a label {} high",
                *("sample", "class", _gap("z").round(3), "dz_label"),
            ),
        ),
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
    if settings.class_range:
        seen = list(labels | tallied["predictions"])
        unused = (f"{n!r}. {suggest(n, seen)}" for n in settings.class_range if n not in seen)
        yield boxes.UNUSED_RANGE.found(unused, examined=len(settings.class_range))
    if settings.interpolation != "all":
        yield boxes.FEW_LABELS.found(
            (f"{name} has {labels[name]}" for name in scored if labels[name] < SLOTS),
            examined=len(scored),
        )


def _gap(name: str) -> pl.Expr:
    return pl.col(name) - pl.col(f"{name}_label")


def _ratio(one: str, other: str) -> pl.Expr:
    return (pl.col(one) / pl.col(other)).log().abs()

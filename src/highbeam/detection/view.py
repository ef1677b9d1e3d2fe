"""The common view of a box benchmark's match records, which all analysis reads.

It has one row per object. Beside every column that the benchmark stores, it has:

    class, sample, kind, row   the object; `kind` is `label` or `prediction`
    score                      null for a label
    VIEWED_BOX                 in the vehicle's frame; null for an object without a 3D box
    distance                   from the vehicle in the ground plane, m
    hit, match                 as in `Matching`, at the main threshold
    MATCH_ERRORS               of a true positive; worked out on demand where they are not stored
"""

from collections.abc import Callable, Collection, Sequence
from itertools import pairwise
from math import tau
from typing import Literal, NamedTuple

import polars as pl

from highbeam.detection.headings import angle_between

VIEWED_BOX = ("forward_m", "left_m", "up_m", "length", "width", "height", "heading")
"""The centre, the full sizes, and radians counter-clockwise from straight ahead."""

MATCH_ERRORS = ("ate", "ase", "aoe")

IS_LABEL = pl.col("kind") == "label"

LABELLED = "labelled"
"""If a run scores samples that the truth lacks, this column of its samples is false for those."""

OF_PREDICTIONS = "prediction_"
"""Starts the name under which the records keep a column of the user's predictions."""

Side = Literal["label", "prediction"] | None
"""The only kind of object that has the property which defines a slice, or None if both have it."""


class Matching(NamedTuple):
    """The outcomes at one threshold, as expressions over the records."""

    hit: pl.Expr
    """True for a true positive and a found label, false for a false positive and a miss, and null
    for an object that is ignored."""

    match: pl.Expr
    """The `row` of the object's partner, or null."""

    values: Sequence[pl.Expr] = ()
    """What else is scored of a true positive, such as its errors."""


class Slicing(NamedTuple):
    """Slices by a property of the objects. Each value gives one, named `key=value`.

    Boolean `values` give one slice, named `key`. With `spelt_out` they are the slices' whole names.
    Slices on the labels' `side` have only recall, and those on the predictions' only precision. Any
    other has all the metrics, unless the predictions turn out to lack a column that it `needs`.
    """

    key: str
    values: pl.Expr
    side: Side = None
    title: str = ""
    spelt_out: bool = False
    needs: Sequence[str] = ()

    @property
    def column(self) -> str:
        """The name of its `values` in a class that is loaded for slicing."""
        return f"by {self.key}"


class RecordColumns(NamedTuple):
    """What the analysis needs to know of the columns that a benchmark stores."""

    sample_key: str = "sample"
    """The column by which the records name their sample most cheaply. The samples have it too."""
    of_samples: Sequence[str] = ("scene",)
    """What the truth may say of a sample. Each gives slices."""
    internal: Sequence[str] = ()
    """The samples' other columns, which no tag may replace."""
    of_objects: Sequence[str] = ()
    """The columns that describe predictions and labels alike, for slices."""
    of_labels: Sequence[str] = ()
    """The columns that describe a label that is lost or gained."""
    compared: Sequence[str] = ()
    """The columns that `summarise` reads of the hits and of the labels."""
    outcomes: Sequence[str] = ()
    """The columns beside the view's own that the matching decides, and that no slice may use."""


def hit_of(outcome: str) -> pl.Expr:
    """`Matching.hit`, from a column that holds `tp`, `fp`, `fn` or `ignored`."""
    return pl.when(pl.col(outcome) != "ignored").then(pl.col(outcome) == "tp")


def with_errors(rows: pl.LazyFrame, names: Collection[str]) -> pl.LazyFrame:
    """Adds some `MATCH_ERRORS` to the view: how far a true positive is from its label in the ground
    plane, 1 less their IoU once they are aligned, and the smallest turn between their headings."""

    def true(name: str) -> pl.Expr:
        return pl.col(f"true {name}")

    def volume(edge: Callable[[str], pl.Expr]) -> pl.Expr:
        return edge("length") * edge("width") * edge("height")

    forward, left = (pl.col(name) - true(name) for name in VIEWED_BOX[:2])
    shared = volume(lambda name: pl.min_horizontal(name, true(name)))
    errors = {
        "ate": (forward * forward + left * left).sqrt(),
        "ase": 1 - shared / (volume(pl.col) + volume(true) - shared),
        "aoe": angle_between(pl.col("heading"), true("heading"), tau),
    }
    labels = rows.filter(IS_LABEL).select(
        "class", "sample", pl.col(VIEWED_BOX).name.prefix("true "), match="row"
    )
    paired = rows.join(labels, ["class", "sample", "match"], "left", maintain_order="left")
    return paired.with_columns(
        pl.when(~IS_LABEL, "hit").then(errors[name]).alias(name) for name in sorted(names)
    ).drop(f"true {name}" for name in VIEWED_BOX)


def bands(values: pl.Expr, edges: Sequence[float]) -> pl.Expr:
    """From 0 to the first edge, between edges and beyond the last. A band holds its lower edge."""
    return binned(values, [0, *edges], open_below=True)


def binned(values: pl.Expr, edges: Sequence[float], *, open_below: bool = False) -> pl.Expr:
    """Between edges, and beyond the last. Below the first is no band, unless `open_below`."""
    names = [f"{low:g}-{high:g}" for low, high in pairwise(edges)]
    levels = pl.Enum([*names, f"{edges[-1]:g}+"])
    inside = [*(values < edge for edge in edges[1:]), values.cast(pl.Float64).is_not_nan()]
    band = pl.coalesce(
        pl.when(test).then(pl.lit(name, levels))
        for test, name in zip(inside, levels.categories, strict=True)
    )
    return band if open_below else pl.when(values >= edges[0]).then(band)


def from_the_vehicle(samples: pl.DataFrame, key: str) -> dict[str, pl.Expr]:
    """The view's position and heading, for records with `x`, `y`, `z` and `yaw` in any frame.

    Where the samples give no ego pose, that frame's own origin or axes stand in.
    """
    plain = {"forward_m": pl.col("x"), "left_m": pl.col("y"), "up_m": pl.col("z")}
    if "ego_x" not in samples:
        return plain | {"heading": pl.col("yaw")}
    poses = samples.drop_nulls(key)

    def of_sample(name: str) -> pl.Expr:
        values = poses[name].cast(pl.Float64).fill_nan(0).fill_null(0)
        # Without a default, Polars keeps the type of the key when there are no samples.
        return pl.col(key).replace_strict(poses[key], values, default=None, return_dtype=pl.Float64)

    x, y, yaw = map(of_sample, ("ego_x", "ego_y", "ego_yaw"))
    if "ego_z" in samples:
        plain["up_m"] -= of_sample("ego_z")
    east, north = pl.col("x") - x, pl.col("y") - y
    return plain | {
        "forward_m": east * yaw.cos() + north * yaw.sin(),
        "left_m": north * yaw.cos() - east * yaw.sin(),
        "heading": pl.col("yaw") - yaw,
    }

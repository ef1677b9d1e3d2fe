"""The common view of a box benchmark's match records, which all analysis reads.

It has one row per object. Beside every column that the benchmark stores, it has:

    class, sample, kind, row   the object; `kind` is `label` or `prediction`
    score                      null for a label
    BOX                        in the vehicle's frame; null for an object without a 3D box
    distance                   from the vehicle in the ground plane, m
    hit, match                 as in `Matching`, at the main threshold
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import polars as pl

BOX = ("forward_m", "left_m", "up_m", "length", "width", "height", "heading")
"""The centre, the full sizes, and radians counter-clockwise from straight ahead."""

IS_LABEL = pl.col("kind") == "label"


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

    If predictions have the property, `values` is an Enum, and the slices have all the metrics.
    Otherwise they have recall alone.
    """

    key: str
    values: pl.Expr
    labels_only: bool = False
    title: str = ""


def hit_of(outcome: str) -> pl.Expr:
    """`Matching.hit`, from a column that holds `tp`, `fp`, `fn` or `ignored`."""
    return pl.when(pl.col(outcome) != "ignored").then(pl.col(outcome) == "tp")


def bands(values: pl.Expr, edges: Sequence[float]) -> pl.Expr:
    """From 0 to the first edge, between edges and beyond the last. A band holds its lower edge."""
    names = [f"{low:g}-{high:g}" for low, high in pairwise([0, *edges])]
    levels = pl.Enum([*names, f"{max([0, *edges]):g}+"])
    inside = [*(values < edge for edge in edges), values.cast(pl.Float64).is_not_nan()]
    return pl.coalesce(
        pl.when(test).then(pl.lit(name, levels))
        for test, name in zip(inside, levels.categories, strict=True)
    )

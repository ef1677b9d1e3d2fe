"""Waymo's keys and type numbers, as the names that highbeam uses."""

import polars as pl

from highbeam.protocols.waymo.settings import CLASSES


def frame_names(keys: pl.DataFrame) -> pl.DataFrame:
    """`sample` and `scene`, from a segment's name, a timestamp and a camera, which may be 0."""
    starts = keys.select(pl.any_horizontal(pl.all().ne_missing(pl.all().shift()))).to_series()
    segment, timestamp, camera = map(pl.col, keys.columns)
    suffix = pl.when(camera != 0).then(pl.format("/camera-{}", camera)).otherwise(pl.lit(""))
    names = keys.filter(starts).select(
        sample=pl.format("{}/{}{}", segment, timestamp, suffix), scene=segment
    )
    return names[starts.cum_sum() - 1]


def class_of(number: pl.Expr) -> pl.Expr:
    """An unknown type keeps its number."""
    known = number.replace_strict(dict(enumerate(CLASSES, 1)), default=None, return_dtype=pl.String)
    return known.fill_null(number.cast(pl.String)).alias("class")

"""What the protocol derives from annotations."""

import polars as pl

from highbeam.protocols.nuscenes.settings import MAX_VELOCITY_GAP_S


def derive_velocities(annotations: pl.DataFrame) -> pl.DataFrame:
    """Adds `vx` and `vy`, from each annotation's `prev` and `next`, and marks `dangling` links.

    The velocity spans both neighbours, or the annotation itself and its only one. It is NaN with
    none, or when they are too far apart in time. `timestamp` is in microseconds.
    """
    # The devkit scales each timestamp before it subtracts them, which shows in the seventh digit.
    places = annotations.select("token", "x", "y", t=1e-6 * pl.col("timestamp"))
    known = places.unique("token", keep="last")
    first, last = (
        annotations.select(token=link).join(known, on="token", how="left", maintain_order="left")
        for link in ("prev", "next")
    )
    neighbours = first["t"].is_not_null().cast(pl.Int8) + last["t"].is_not_null().cast(pl.Int8)
    dx, dy, dt = (
        last[name].fill_null(places[name]) - first[name].fill_null(places[name]) for name in "xyt"
    )
    usable = (neighbours > 0) & (dt <= MAX_VELOCITY_GAP_S * neighbours) & (dt != 0)
    links = (annotations["prev"] != "").cast(pl.Int8) + (annotations["next"] != "").cast(pl.Int8)
    return annotations.with_columns(
        vx=pl.when(usable).then(dx / dt).otherwise(float("nan")),
        vy=pl.when(usable).then(dy / dt).otherwise(float("nan")),
        dangling=links > neighbours,
    )


def total_points(lidar: pl.Expr, radar: pl.Expr) -> pl.Expr:
    """A null or negative count is unknown. So is the total, unless the other count shows points."""
    total = pl.sum_horizontal(lidar.clip(lower_bound=0), radar.clip(lower_bound=0))
    return pl.when((total > 0) | ((lidar >= 0) & (radar >= 0))).then(total)

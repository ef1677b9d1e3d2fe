"""Recognising poses that are not in metres, or whose yaw is not in radians from +x to +y."""

from collections.abc import Iterator
from math import pi

import polars as pl

from highbeam.detection.headings import angle_between, yaw
from highbeam.formats.tables.times import NS_PER_SECOND

_DEGREES_PER_S = (1e-5, 0.002)
"""The speeds of a vehicle in latitude and longitude, from about 1 m/s."""


def other_units(poses: pl.DataFrame) -> Iterator[str]:
    """What one scene's poses show, taken twice a second so that their noise plays no part.

    A yaw is held to the way that the vehicle goes. It is a mistake only if another reading of it
    fits that way far better, which a way along an axis could do by chance.
    """
    poses = poses.filter((pl.col("time_ns") // (NS_PER_SECOND // 2)).is_first_distinct())
    east, north = pl.col("x").diff(), pl.col("y").diff()
    speed = (east**2 + north**2).sqrt() / (pl.col("time_ns").diff() / NS_PER_SECOND)

    def astray(heading: pl.Expr | float, least_speed: float = 0.1) -> pl.Expr:
        """The usual sine of its angle to the way, so that reversing is not astray."""
        return (pl.arctan2(north, east) - heading).sin().abs().filter(speed > least_speed).median()

    def fits(heading: pl.Expr) -> pl.Expr:
        others = pl.min_horizontal(astray(yaw()), astray(0), astray(pi / 2))
        return (astray(yaw()) > 0.1) & (astray(heading) < others / 5)

    steers = angle_between(yaw(), yaw().first(), 2 * pi).max() > 0.1
    wound = ((pl.col("yaw").abs() > 4 * pi).mean() > 0.05) & (astray(yaw()).fill_null(1) > 0.1)
    creeps = speed.median().is_between(*_DEGREES_PER_S) & (speed.count() >= 8)
    on_earth = ((pl.col("x").abs() <= 180) & (pl.col("y").abs() <= 180)).all()
    signs = {
        # A degree of longitude is shorter than one of latitude, which bends the way a little.
        "the vehicle barely moves along its way, as if x and y were longitude and latitude": (
            creeps & on_earth & (astray(yaw(), 0) < 0.35)
        ),
        "the yaw seems to run clockwise": steers & fits(-yaw()),
        "the yaw seems to be a compass bearing": fits(pi / 2 - yaw()),
        "the yaw seems to be in degrees": wound | fits(pl.col("yaw").radians()),
    }
    found = poses.select(**signs).row(0, named=True)
    yield from [sign for sign, shown in found.items() if shown][:1]

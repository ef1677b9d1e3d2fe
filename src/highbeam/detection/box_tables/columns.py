"""The columns of a table of boxes. Lengths are metres, and speeds metres a second."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from highbeam.detection.headings import ROTATION
from highbeam.formats.tables import EXTRAS, Column
from highbeam.formats.tables.columns import fold

BOX = ("x", "y", "z", "dx", "dy", "dz", "yaw")
"""The centre, the full sizes along the box's own axes, and radians counter-clockwise from +x."""

SIZES = {"dx": "length", "dy": "width", "dz": "height"}
VELOCITY = ("vx", "vy")
EGO = ("ego_x", "ego_y", "ego_yaw")
OF_SAMPLES = (*EGO, "ego_z", "time_ns", "labelled")
"""What the reader may add to a sample, beside its `scene` and `timestamp`."""

SAMPLE = Column("sample", pl.String, fallbacks=["sample_token"])
SCENE = Column("scene", pl.String, required=False, of_sample=True)
TIMESTAMP = Column("timestamp", pl.String, of_sample=True)
"""As text, which holds a date, a fraction of a second and a count of nanoseconds alike."""
CLASS = Column("class", pl.String, fallbacks=["category", "detection_name"], counted=True)
SCORE = Column("score", pl.Float64, fallbacks=["detection_score"])
HEADING = (
    Column("yaw", pl.Float64, unless="qw"),
    *(Column(name, pl.Float64, required=False) for name in ROTATION),
)

_SHARED = (
    SAMPLE,
    SCENE,
    CLASS,
    *(Column(name, pl.Float64) for name in "xyz"),
    *(Column(name, pl.Float64, fallbacks=[other]) for name, other in SIZES.items()),
    *HEADING,
)
OF_PREDICTIONS = (*_SHARED, SCORE)
OF_LABELS = (*_SHARED, EXTRAS)

OPTIONAL_OF_PREDICTIONS = (
    *(Column(name, pl.Float64, required=False) for name in VELOCITY),
    Column("ignore", pl.Boolean, required=False, aliases=["ignored", "ignore_mask"]),
)
"""These and the next are read for the benchmarks whose filters act on them."""
OPTIONAL_OF_LABELS = (
    *OPTIONAL_OF_PREDICTIONS,
    Column(
        "points",
        pl.Float64,
        required=False,
        fallbacks=["points", "num_pts", "num_points", "lidar_points", "num_lidar_pts"],
        lenient=True,
    ),
    *(Column(name, pl.Float64, required=False, of_sample=True) for name in EGO),
)


def declare(*columns: Column) -> list[Column]:
    """A later column replaces an earlier one of its name."""
    return list({column.name: column for column in columns}.values())


def choose_sizes(columns: Sequence[Column], header: Sequence[str]) -> list[Column]:
    """The sizes are `dx`, `dy`, `dz` or `length`, `width`, `height`, whichever set is whole.

    Where both are, both are read, and must agree.
    """
    names = set(map(fold, header))
    if names & {fold(each.preferred) for each in columns if each.preferred and each.name in SIZES}:
        return list(columns)
    short, long = len(names & SIZES.keys()), len(names & {*SIZES.values()})
    if short == long == len(SIZES):
        return [*columns, *(Column(name, pl.Float64) for name in SIZES.values())]
    chosen = SIZES if long > short else {}
    return [replace(each, preferred=chosen.get(each.name, each.preferred)) for each in columns]

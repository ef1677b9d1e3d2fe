"""KITTI's records, which hold nine outcomes for each object, as the common view."""

from itertools import product
from math import pi

import polars as pl

from highbeam.detection.view import IS_LABEL, Matching, hit_of
from highbeam.protocols.kitti import settings as kitti
from highbeam.protocols.kitti.matching import LOOSE_COLUMNS
from highbeam.protocols.kitti.roles import HAS_POSITION

_SPACE, _DIFFICULTY = kitti.MATCHINGS[-1]
OVERLAPS = tuple(dict.fromkeys(kitti.MATCHED_BY.values()))


def objects(records: pl.LazyFrame) -> pl.LazyFrame:
    """Each object's last record, with the outcomes of all nine beside it."""
    stored = records.collect_schema()
    columns = {name: pl.col(name) for name in ("delta_similarity", *LOOSE_COLUMNS)}
    if "finds" not in stored:  # The first release stored neither this nor the loose columns.
        columns["finds"] = pl.col("match")
    for name in LOOSE_COLUMNS:
        loose = name + kitti.LOOSE
        columns[loose] = pl.col(loose) if loose in stored else columns[name]
    return records.with_columns(
        column.shift(back).alias(f"{name} {space} {difficulty}")
        for back, (space, difficulty) in enumerate(reversed(kitti.MATCHINGS))
        for name, column in columns.items()
    ).filter(space=_SPACE, difficulty=_DIFFICULTY)


def box() -> dict[str, pl.Expr]:
    """From the camera's frame, where y points down to the bottom face."""
    x, y, z, height = map(pl.col, "xyzh")
    return {
        "forward_m": pl.when(HAS_POSITION["bev"]).then(z),
        "left_m": pl.when(HAS_POSITION["bev"]).then(-x),
        "up_m": height / 2 - y,
        "length": pl.col("l"),
        "width": pl.col("w"),
        "height": height,
        "heading": -pl.col("ry") - pi / 2,
    }


def matchings() -> dict[str, Matching]:
    """A detection counts as what it adds to the totals, and goes with the label it `finds`."""
    found = {}
    for (space, ending), difficulty in product(OVERLAPS, kitti.DIFFICULTIES):
        of_matching = f"{ending} {space} {difficulty}"
        _, match, _, tp, fp, sets_cutoff, finds = (pl.col(n + of_matching) for n in LOOSE_COLUMNS)
        hits = {
            "": pl.when(tp + fp > 0).then(tp > 0),
            " cutoffs": pl.when(sets_cutoff).then(True),
        }
        similarity = pl.col(f"delta_similarity {space} {difficulty}")
        if space == "image":
            hits[" aos"] = pl.when(similarity != 0).then(True)
        of_label = hit_of("outcome" + of_matching)
        for role, hit in hits.items():
            found[f"{space}{ending} {difficulty}{role}"] = Matching(
                pl.when(IS_LABEL).then(of_label).otherwise(hit),
                pl.coalesce(finds, match),
                [similarity] if role == " aos" else [],
            )
    main = f"{_SPACE} {_DIFFICULTY}"
    return {main: found[main], **found}

"""The checks on every box and every sample."""

from collections.abc import Mapping

import polars as pl

from highbeam.detection.box_tables import checks
from highbeam.detection.box_tables.columns import BOX, EGO, SIZES
from highbeam.schemas.checks import Check, Finding


def check_boxes(
    rows: pl.DataFrame, place: pl.Expr, sizes: Check = checks.SIZE_NOT_POSITIVE
) -> list[Finding]:
    """Checks labels or predictions. `place` names a row's place in the input."""
    usable = (pl.col(name).abs() <= checks.MAX_MAGNITUDE for name in BOX)
    unusable = {name: ~each.fill_null(False) for name, each in zip(BOX, usable, strict=True)}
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
        any_of(checks.NOT_FINITE, unusable),
        any_of(sizes, {name: pl.col(name) <= 0 for name in SIZES}),
        checks.NO_CLASS.test(rows, pl.col("class").fill_null("") == "", where),
    ]


def check_crowding(samples: pl.DataFrame, source: str) -> Finding:
    """`samples` has each `sample` and its count of `rows`."""
    return checks.TOO_MANY_BOXES.test(
        samples,
        pl.col("rows") > checks.MAX_BOXES_PER_SAMPLE,
        pl.format("{}: sample {} has {} boxes", pl.lit(source), "sample", "rows"),
    )


def check_poses(samples: pl.DataFrame, source: str) -> Finding:
    """Each sample needs the vehicle's position, and its heading if any sample has that."""
    needed = EGO if samples["ego_yaw"].is_not_null().any() else EGO[:2]
    known = (pl.col(name).is_finite().fill_null(False) for name in needed)
    return checks.NO_EGO_POSE.test(samples, ~pl.all_horizontal(known), _named(source))


def check_frames(samples: pl.DataFrame, source: str) -> Finding:
    """Of whole scenes, each sample needs a place of its own in the order of time."""
    known = pl.col("scene").is_not_null() & pl.col("timestamp").is_finite().fill_null(False)
    repeated = pl.struct("scene", "^(timestamp|time_ns)$").is_duplicated()
    return checks.NO_FRAME.test(samples, ~known | repeated, _named(source))


def check_lasting_tracks(labels: pl.DataFrame) -> Finding:
    """`labels` have their `scene`, `sample` and `track`."""
    alone = pl.len().over("scene", "track") == 1
    described = pl.format("sample {}, track {}", "sample", "track")
    return checks.IDS_OF_BOXES.test(labels, alone, described)


def _named(source: str) -> pl.Expr:
    return pl.format("{}: sample {}", pl.lit(source), "sample")

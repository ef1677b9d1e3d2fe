"""Truth from the devkit's serialised boxes: `{sample_token: [box, ...]}`."""

from dataclasses import replace
from math import nan

import msgspec
import numpy as np
import polars as pl

from highbeam.formats.json_members import open_object
from highbeam.formats.json_pieces import JsonPiece
from highbeam.protocols.nuscenes import checks
from highbeam.protocols.nuscenes.reading import rows
from highbeam.protocols.nuscenes.reading.boxes_json import (
    box_findings,
    read_boxes,
    repeated_samples,
)
from highbeam.protocols.nuscenes.reading.truth import Truth, place_in, store_truth
from highbeam.schemas.errors import InputError

_SAME_POSITION_M = 0.1
_NUSCENES_TOKEN = "^[0-9a-f]{32}$"
"""Samples that are named otherwise belong to another data set, which may have no racks."""


class _Placed(msgspec.Struct, gc=False):
    translation: tuple[float, float, float]
    ego_translation: tuple[float, float, float]
    """Despite its name, the box's offset from the ego position."""


def read_serialised(path: str, scratch: str, store: str) -> Truth:
    container = open_object(path, scratch)
    file, members = container.file, container.members()
    if not members:
        raise InputError(f"{file.name} has no samples.")
    if "results" in (member.key for member in members):
        raise InputError(f"{file.name} is a submission. Are --truth and --predictions swapped?")
    _, labels, faults = read_boxes(
        JsonPiece(file, container.start, members[-1].stop, True, members)
    )
    samples = pl.DataFrame(
        [
            (member.key, *_ego(rows.decode(file, text, member.start, list[_Placed])))
            for member, text in zip(members, file.read(members), strict=True)
        ],
        {"sample": pl.String, "ego_x": pl.Float64, "ego_y": pl.Float64},
        orient="row",
    )
    where = pl.format("{}: sample {}", pl.lit(file.name), "sample")
    has_cycles = labels["category"].str.contains("bicycle|motorcycle").any()
    is_nuscenes = samples["sample"].str.contains(_NUSCENES_TOKEN).all()
    racks = checks.RACKS_NEEDED if has_cycles and is_nuscenes else checks.NO_RACKS
    findings = [
        *box_findings(labels, faults.values()),
        repeated_samples(file.name, (member.key for member in members)),
        checks.RANGE_UNKNOWN.test(samples, pl.col("ego_x").is_nan(), where),
        racks.found([file.name], examined=1),
    ]
    return replace(store_truth(samples, labels, store, place_in(file.name)), findings=findings)


def _ego(boxes: list[_Placed]) -> tuple[float, float] | tuple[None, None]:
    """The position that the boxes agree on: NaN with no box, and None if they tell none.

    The devkit leaves every offset at zero until `add_center_dist` has run.
    """
    if not boxes:
        return nan, nan
    offsets = np.array([box.ego_translation[:2] for box in boxes])
    egos = np.array([box.translation[:2] for box in boxes]) - offsets
    if not offsets.any() or np.ptp(egos, axis=0).max() > _SAME_POSITION_M:
        return None, None
    return float(egos[0, 0]), float(egos[0, 1])

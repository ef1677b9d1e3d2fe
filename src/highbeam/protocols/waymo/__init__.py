"""Waymo Open Dataset 3D detection: AP and APH at two levels, by type and by range."""

from math import inf

from highbeam.detection.benchmark import box_benchmark
from highbeam.protocols.waymo import checks, filters, records
from highbeam.protocols.waymo.reading import inputs
from highbeam.protocols.waymo.scores import WaymoProtocol
from highbeam.protocols.waymo.settings import WaymoSettings
from highbeam.schemas.benchmark import Scale

_SCALE = Scale(high=1 + 1e-5)
"""The official area is summed in float32, so a perfect result has an AP of 1.0000001."""

BENCHMARK = box_benchmark(
    WaymoProtocol,
    name="waymo",
    title="Waymo 3D detection",
    settings=WaymoSettings,
    sources=inputs.sources,
    plan=inputs.plan,
    planning_rounds=1,
    read=inputs.read,
    steps={**filters.STEPS, "recognise mistakes": checks.recognise_mistakes},
    profile=filters.profiled,
    check_totals=checks.check_totals,
    match=records.match_records,
    check_records=records.check_records,
    scale=lambda _: _SCALE,
    truth_rows=records.truth_rows,
    unnamed_samples=lambda split, _: 0 if split else inf,
)

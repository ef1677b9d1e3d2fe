"""nuScenes 3D detection."""

from highbeam.detection.benchmark import box_benchmark
from highbeam.protocols.nuscenes import filters, records, scores
from highbeam.protocols.nuscenes.mistakes import recognise_mistakes
from highbeam.protocols.nuscenes.preparation import PREPARATION
from highbeam.protocols.nuscenes.reading import inputs
from highbeam.protocols.nuscenes.settings import NuScenesSettings
from highbeam.protocols.nuscenes.validation import check_totals, rules

BENCHMARK = box_benchmark(
    scores.NuScenesProtocol,
    name="nuscenes",
    title="nuScenes 3D detection",
    settings=NuScenesSettings,
    sources=inputs.sources,
    plan=inputs.plan,
    planning_rounds=inputs.PLANNING_ROUNDS,
    read=inputs.read,
    steps={"recognise mistakes": recognise_mistakes, **filters.STEPS},
    profile=filters.profiled,
    rules=rules,
    check_totals=check_totals,
    match=records.match_records,
    check_records=records.check_records,
    scale=scores.scale,
    truth_rows=records.truth_rows,
    digests_truth=True,
    preparation=PREPARATION,
)

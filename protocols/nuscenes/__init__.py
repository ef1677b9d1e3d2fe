"""nuScenes 3D detection."""

from highbeam.protocols.nuscenes import filters, records, result
from highbeam.protocols.nuscenes import scores as summary
from highbeam.protocols.nuscenes.mistakes import recognise_mistakes
from highbeam.protocols.nuscenes.preparation import PREPARATION
from highbeam.protocols.nuscenes.reading import inputs
from highbeam.protocols.nuscenes.reading.tags import slice_keys
from highbeam.protocols.nuscenes.report import birds_eye, results
from highbeam.protocols.nuscenes.resampling import BOOTSTRAP
from highbeam.protocols.nuscenes.settings import NuScenesSettings
from highbeam.protocols.nuscenes.validation import check_totals
from highbeam.schemas.benchmark import Benchmark

BENCHMARK = Benchmark(
    name="nuscenes",
    title="nuScenes 3D detection",
    settings=NuScenesSettings,
    sources=inputs.sources,
    plan=inputs.plan,
    planning_rounds=inputs.PLANNING_ROUNDS,
    read=inputs.read,
    steps={"recognise mistakes": recognise_mistakes, **filters.STEPS},
    check_totals=check_totals,
    match=records.match_records,
    check_records=records.check_records,
    combine=result.combine_class,
    finish=results.finish,
    illustrate=birds_eye.worst_samples,
    scale=summary.scale,
    truth_rows=records.truth_rows,
    digests_truth=True,
    bootstrap=BOOTSTRAP,
    metric_names=summary.metric_names,
    slice_keys=slice_keys,
    preparation=PREPARATION,
)

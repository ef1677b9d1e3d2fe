"""nuScenes 3D detection."""

from highbeam.metrics.center_distance import filters, records, result, summary
from highbeam.metrics.center_distance.mistakes import recognise_mistakes
from highbeam.metrics.center_distance.resampling import PAIRING
from highbeam.metrics.center_distance.validation import review_totals
from highbeam.readers.nuscenes import inputs
from highbeam.readers.nuscenes.tags import slice_keys
from highbeam.reports.nuscenes import birds_eye, scores
from highbeam.schemas.benchmark import Benchmark
from highbeam.schemas.nuscenes.settings import NuScenesSettings

BENCHMARK = Benchmark(
    name="nuscenes",
    title="nuScenes 3D detection",
    settings=NuScenesSettings,
    sources=inputs.sources,
    plan=inputs.plan,
    survey_rounds=inputs.SURVEY_ROUNDS,
    read=inputs.read,
    steps={"recognise mistakes": recognise_mistakes, **filters.STEPS},
    review=review_totals,
    match=records.match_records,
    verify=records.verify_records,
    combine=result.combine_class,
    finish=scores.finish,
    illustrate=birds_eye.worst_samples,
    scale=summary.scale,
    truth_rows=records.truth_rows,
    digests_truth=True,
    pairing=PAIRING,
    metric_names=summary.metric_names,
    slice_keys=slice_keys,
)

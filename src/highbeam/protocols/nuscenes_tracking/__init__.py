"""nuScenes tracking: AMOTA, AMOTP and the CLEAR MOT figures.

The first pass matches each scene at every score. The thresholds then follow from all the scenes,
and the second pass gives each record its event at the threshold that is reported.
"""

from highbeam.formats.tables.writing import write_part
from highbeam.protocols.nuscenes import filters
from highbeam.protocols.nuscenes.preparation import PREPARATION
from highbeam.protocols.nuscenes.reading.inputs import PLANNING_ROUNDS
from highbeam.protocols.nuscenes_tracking import checks, reading, records, report, scores, tracks
from highbeam.protocols.nuscenes_tracking.settings import TrackingSettings
from highbeam.schemas.benchmark import Benchmark, Bootstrap, SecondPass

BENCHMARK = Benchmark(
    name="nuscenes-tracking",
    title="nuScenes tracking",
    settings=TrackingSettings,
    sources=reading.sources,
    plan=reading.plan,
    planning_rounds=PLANNING_ROUNDS,
    read=reading.read,
    steps={
        "recognise mistakes": checks.recognise_mistakes,
        **filters.FILTERS,
        "average scores": tracks.average_scores,
        "fill gaps": tracks.fill_gaps,
    },
    profile=filters.profiled,
    rules=checks.rules,
    check_totals=checks.check_totals,
    match=records.match_records,
    check_records=checks.check_records,
    second_pass=SecondPass(decide=scores.reported_threshold, revise=records.with_events),
    combine=scores.combine,
    finish=report.finish,
    illustrate=report.worst_tracks,
    scale=scores.scale,
    truth_rows=records.truth_rows,
    digests_truth=True,
    bootstrap=Bootstrap(
        unit="scene",
        statistics=scores.statistics,
        by_class=True,
        outcomes=records.label_outcomes,
        found="tracked at the reported threshold",
        class_metric=lambda _: "amota_{}",
    ),
    metric_names=scores.metric_names,
    slice_keys=reading.sample_columns,
    write_predictions=write_part,
    preparation=PREPARATION,
)

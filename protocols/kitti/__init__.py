"""KITTI object detection: 2D, orientation, bird's-eye view and 3D, at three difficulties."""

from collections.abc import Mapping

from highbeam.protocols.kitti import checks, matching, reading, roles, scores
from highbeam.protocols.kitti.report import HEADLINE, curve_files, curve_sections, precision_table
from highbeam.protocols.kitti.settings import METRIC_NAMES, KittiSettings
from highbeam.schemas.benchmark import PERCENT, Benchmark, Scores, Totals


def finish(
    by_class: Mapping[str, scores.ClassCurves], totals: Totals, settings: KittiSettings
) -> Scores:
    reported = scores.supported_curves(by_class, totals.tallies)
    metrics = scores.average_precisions(reported)
    return Scores(
        metrics,
        headline=HEADLINE,
        tables=[precision_table(metrics, settings)],
        sections=curve_sections(reported),
        files=curve_files(reported),
    )


BENCHMARK = Benchmark(
    name="kitti",
    title="KITTI object detection",
    settings=KittiSettings,
    sources=reading.sources,
    scored_truth=reading.scored_labels,
    plan=reading.plan_frames,
    read=reading.read_frames,
    steps={
        "check objects": checks.check_objects,
        "tally support": roles.tally_support,
        "assign classes": roles.assign_classes,
    },
    check_totals=checks.check_support,
    match=matching.match_frames,
    check_records=matching.check_records,
    combine=lambda _name, records, _samples, _settings: scores.class_curves(records),
    finish=finish,
    scale=lambda _: PERCENT,
    truth_rows=matching.truth_rows,
    digests_truth=True,
    metric_names=lambda _: METRIC_NAMES,
    slice_keys=lambda _: (),
)

"""KITTI object detection: 2D, orientation, bird's-eye view and 3D, at three difficulties."""

from highbeam.detection.benchmark import box_benchmark
from highbeam.protocols.kitti import checks, matching, reading, roles, scores
from highbeam.protocols.kitti.settings import KittiSettings

BENCHMARK = box_benchmark(
    scores.KittiProtocol,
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
    profile=roles.profiled,
    check_totals=checks.check_support,
    match=matching.match_frames,
    check_records=matching.check_records,
    scale=scores.scale,
    truth_rows=matching.truth_rows,
    digests_truth=True,
    write_predictions=reading.write_results,
)

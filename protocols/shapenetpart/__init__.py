"""ShapeNetPart part segmentation: instance and class mIoU."""

from collections.abc import Mapping

from highbeam.metrics.parts import iou
from highbeam.readers.shapenetpart import plan_shapes, read_shapes, scored_shapes
from highbeam.readers.splits import paths_with_split
from highbeam.reports import shapenetpart as report
from highbeam.schemas.benchmark import FRACTION, Benchmark, Pairing, Scores, Totals
from highbeam.schemas.shapenetpart import ShapeNetPartSettings


def finish(
    results: Mapping[str, iou.CategoryResult], _: Totals, settings: ShapeNetPartSettings
) -> Scores:
    metrics = iou.part_metrics(results, settings)
    return Scores(
        metrics,
        report.HEADLINE,
        [report.category_table(results, metrics)],
        report.sections(results),
    )


BENCHMARK = Benchmark(
    name="shapenetpart",
    title="ShapeNetPart part segmentation",
    settings=ShapeNetPartSettings,
    sources=paths_with_split,
    scored_truth=scored_shapes,
    plan=plan_shapes,
    read=read_shapes,
    match=iou.score_parts,
    verify=iou.verify_parts,
    combine=lambda _name, records, _samples, _settings: iou.summarise_category(records),
    finish=finish,
    scale=lambda _: FRACTION,
    truth_rows=lambda records: records.select("class", "sample", "part", "label_points"),
    digests_truth=True,
    metric_names=lambda settings: iou.part_metrics({}, settings),
    slice_keys=lambda _: (),
    pairing=Pairing(
        unit="shape", statistics=iou.shape_statistics, class_metric=lambda _: "mIoU/{}"
    ),
)

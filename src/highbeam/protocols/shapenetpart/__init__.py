"""ShapeNetPart part segmentation: instance and class mIoU."""

from collections.abc import Mapping

from highbeam.formats.splits import paths_with_split
from highbeam.protocols.shapenetpart import report, scores
from highbeam.protocols.shapenetpart.reading import plan_shapes, read_shapes, scored_shapes
from highbeam.protocols.shapenetpart.settings import ShapeNetPartSettings
from highbeam.schemas.benchmark import FRACTION, Benchmark, Bootstrap, Scores, Totals


def finish(
    results: Mapping[str, scores.CategoryResult], _: Totals, settings: ShapeNetPartSettings
) -> Scores:
    metrics = scores.part_metrics(results, settings)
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
    match=scores.score_parts,
    check_records=scores.check_parts,
    combine=lambda _name, records, _samples, _settings: scores.summarise_category(records),
    finish=finish,
    scale=lambda _: FRACTION,
    truth_rows=lambda records: records.select("class", "sample", "part", "label_points"),
    digests_truth=True,
    metric_names=lambda settings: scores.part_metrics({}, settings),
    slice_keys=lambda _: (),
    bootstrap=Bootstrap(
        unit="shape", statistics=scores.shape_statistics, class_metric=lambda _: "mIoU/{}"
    ),
)

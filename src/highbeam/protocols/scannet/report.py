"""What a ScanNet run shows, and the official script's result file."""

from collections.abc import Mapping

from highbeam.detection.curves import score_texts
from highbeam.protocols.scannet.scores import ABSENT, ClassResult, Curve
from highbeam.protocols.scannet.settings import AVERAGES, THRESHOLDS, ScanNetSettings
from highbeam.reports.spreadsheets import table_csv
from highbeam.schemas.display import Cell, Chart, Section, Series, Table

Metrics = Mapping[str, float | None]

HEADLINE = {"mAP": "mAP", "mAP@0.5": "mAP@0.5", "mAP@0.25": "mAP@0.25"}


def class_table(
    results: Mapping[str, ClassResult], metrics: Metrics, settings: ScanNetSettings
) -> Table:
    return Table(
        "Average precision by class",
        ["class", *(f"AP{ending}" for ending in AVERAGES), "labels", "predictions"],
        [
            [
                name,
                *(metrics[f"AP/{name}{ending}"] for ending in AVERAGES),
                results.get(name, ABSENT).labels,
                results.get(name, ABSENT).predictions,
            ]
            for name in settings.scored_classes
        ],
        note="AP is the mean over IoU 0.5 to 0.9. A class without labels is left out of the means.",
    )


def sections(results: Mapping[str, ClassResult]) -> list[Section]:
    scored = {name: result for name, result in results.items() if result.labels}
    curves = [
        Chart(
            f"At IoU {threshold:g}",
            "line",
            "Recall",
            "Precision",
            [_line(name, result.curves[threshold]) for name, result in scored.items()],
        )
        for threshold in (0.25, 0.5)
    ]
    by_threshold = Chart(
        "AP by IoU threshold",
        "line",
        "IoU threshold",
        "AP",
        [
            Series(name, THRESHOLDS, [curve.ap for curve in result.curves.values()])
            for name, result in scored.items()
        ],
        note="A steep fall means that instances are found, but with loose masks.",
    )
    outcomes = Table(
        "Outcomes at IoU 0.5",
        ["class", "found", "missed", "false positives"],
        [
            [name, half.true_positives, result.labels - half.true_positives, half.false_positives]
            for name, result in scored.items()
            for half in [result.curves[0.5]]
        ],
    )
    return [Section("Precision and recall", curves), Section("Errors", [by_threshold, outcomes])]


def _line(name: str, curve: Curve) -> Series:
    return Series(name, curve.recall, curve.precision, hover=score_texts(curve.scores))


def official_csv(metrics: Metrics, settings: ScanNetSettings) -> bytes:
    """The file that the official script writes, with `nan` for a class without labels."""
    rows: list[list[Cell]] = []
    for name, number in settings.scored_classes.items():
        aps = (metrics[f"AP/{name}{ending}"] for ending in AVERAGES)
        rows.append([name, number, *("nan" if ap is None else repr(ap) for ap in aps)])
    return table_csv(Table("", ["class", "class id", "ap", "ap50", "ap25"], rows))

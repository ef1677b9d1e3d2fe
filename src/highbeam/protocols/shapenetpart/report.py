"""What a ShapeNetPart run shows."""

from collections.abc import Mapping

import numpy as np

from highbeam.protocols.shapenetpart.scores import CategoryResult
from highbeam.schemas.display import Chart, Section, Series, Table

HEADLINE = {"Instance mIoU": "ins_mIoU", "Class mIoU": "cls_mIoU"}

_WORST_SHAPES = 20


def category_table(
    results: Mapping[str, CategoryResult], metrics: Mapping[str, float | None]
) -> Table:
    rows = []
    for name, result in results.items():
        part, iou = min(result.parts.items(), key=lambda item: item[1])
        rows.append((name, metrics[f"mIoU/{name}"], len(result.shapes), part, iou))
    return Table("IoU by category", ["category", "mIoU", "shapes", "worst part", "its IoU"], rows)


def sections(results: Mapping[str, CategoryResult]) -> list[Section]:
    parts = Chart(
        "Mean IoU of each part",
        "bar",
        "Part",
        "IoU",
        [
            Series(
                "IoU",
                [f"{name} {part}" for name, result in results.items() for part in result.parts],
                [iou for result in results.values() for iou in result.parts.values()],
            )
        ],
        note="A part that is in neither the truth nor the prediction of a shape scores 1 there.",
    )
    shares = np.linspace(0, 1, 51)
    spread = Chart(
        "Spread over shapes",
        "line",
        "Share of shapes, worst first",
        "IoU",
        [
            Series(name, shares.tolist(), np.quantile([*result.shapes.values()], shares).tolist())
            for name, result in results.items()
        ],
    )
    shapes = [
        (shape, name, iou) for name, of in results.items() for shape, iou in of.shapes.items()
    ]
    worst = Table(
        "The worst shapes",
        ["shape", "category", "IoU"],
        sorted(shapes, key=lambda row: (row[2], row[0]))[:_WORST_SHAPES],
    )
    return [Section("Parts", [parts]), Section("Shapes", [spread, worst])]

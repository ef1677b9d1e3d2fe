"""The tables of operating points: those that the settings ask for, and those of every page."""

from collections.abc import Mapping, Sequence

from highbeam.detection.error_analysis import PRECISIONS, ClassAnalysis
from highbeam.detection.operating_points import operating_scale
from highbeam.schemas.display import Cell, Table


def operating_table(
    metrics: Mapping[str, float | None], classes: Sequence[str], on: str
) -> list[Table]:
    points = (metric.split("_at_", 1) for metric in metrics if operating_scale(metric))
    names = list(dict.fromkeys(f"{what}_at_{rest.partition('_')[0]}" for what, rest in points))
    rows = [[name, *(metrics.get(f"{each}_{name}") for each in names)] for name in classes]
    note = f"Matched {on}."
    return [Table("Operating points", ["class", *names], rows, note=note)] if names else []


def precision_points(analyses: Mapping[str, ClassAnalysis], on: str) -> Table:
    """For each class, the threshold that gives each of the `PRECISIONS`, and its recall."""
    header = [f"{what} at {each:.0%}" for each in PRECISIONS for what in ("score", "recall")]
    rows: list[list[Cell]] = []
    for name, each in analyses.items():
        points = ((at.score, at.recall) if at else (None, 0.0) for at in each.precise.values())
        rows.append([name, *(cell for point in points for cell in point)])
    note = (
        f"The score with the most recall at no less than that precision, matched {on}. A dash "
        "means that no score reaches it. The setting at_precision gives these as metrics."
    )
    return Table("Thresholds for a precision", ["class", *header], rows, note=note)

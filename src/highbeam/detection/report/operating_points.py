"""The table of the operating points that the settings ask for."""

from collections.abc import Mapping, Sequence

from highbeam.detection.operating_points import operating_scale
from highbeam.schemas.display import Table


def operating_table(metrics: Mapping[str, float | None], classes: Sequence[str]) -> list[Table]:
    points = (metric.split("_at_", 1) for metric in metrics if operating_scale(metric))
    names = list(dict.fromkeys(f"{what}_at_{rest.partition('_')[0]}" for what, rest in points))
    rows = [[name, *(metrics.get(f"{each}_{name}") for each in names)] for name in classes]
    return [Table("Operating points", ["class", *names], rows)] if names else []

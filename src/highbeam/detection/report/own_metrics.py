"""The table of the metrics of one's own."""

from collections.abc import Mapping, Sequence

from highbeam.detection.own_metrics import OwnMetric
from highbeam.schemas.display import Cell, Table


def own_table(
    own: Sequence[OwnMetric], metrics: Mapping[str, float | None], classes: Sequence[str]
) -> list[Table]:
    """A column for each, and a row for all classes together and for each one."""

    def cell(metric: OwnMetric, name: str) -> Cell:
        value = metrics.get(name)
        return int(value) if value is not None and metric.take == "count" else value

    columns = [[cell(each, name) for name in each.names(classes)] for each in own]
    rows: list[Sequence[Cell]] = list(zip(["all classes", *classes], *columns, strict=True))
    header, note = ["class", *(each.name for each in own)], " ".join(map(_in_words, own))
    return [Table("Your metrics", header, rows, note=note)] if own else []


def _in_words(metric: OwnMetric) -> str:
    of = f" of {metric.of}" if metric.of else ""
    where = f" where {metric.where}" if metric.where else ""
    better = f"; {metric.better} is better" if metric.better else ""
    return f"{metric.name}: {metric.take}{of}{where}{better}."

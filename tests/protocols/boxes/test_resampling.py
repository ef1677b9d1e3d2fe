import numpy as np
import polars as pl
import pytest

from highbeam.comparison.bootstrap import draw_weights
from highbeam.detection.metrics_only import MetricsOnly
from highbeam.driver.in_memory import score_records
from highbeam.protocols.boxes import Boxes
from highbeam.protocols.boxes.matching import match_by_iou
from highbeam.protocols.boxes.settings import BoxSettings
from highbeam.schemas.benchmark import Batch, Totals
from tests.oriented_boxes import crowded_rooms
from tests.weighing import over_all_classes


def metrics_with_copies(records, samples, copies, settings):
    repeats = pl.col("sample").replace_strict(dict(zip(samples["sample"], copies, strict=True)))
    records = records[np.repeat(np.arange(records.height), records.select(repeats).to_series())]
    by_class = ((name, rows) for (name,), rows in records.group_by("class"))
    return score_records(
        type("Lean", (MetricsOnly, Boxes), {})(settings), by_class, Totals(samples)
    )


@pytest.mark.parametrize("size", [2, 40])
@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"interpolation": "r11"},
        {"interpolation": "r40"},
        {"iou_per_class": {"bed": 0.5, "chair": 0.2, "desk": 0.7, "lamp": 0.5}},
    ],
    ids=str,
)
def test_whole_weights_act_like_repeated_scenes(changes, size):
    settings = BoxSettings(**changes)
    truth, predictions = (each.with_row_index("row") for each in crowded_rooms(size, size))
    scenes = np.arange(size) % 9
    samples = pl.DataFrame({"sample": map(str, range(size)), "scene": map(str, scenes)})
    records = match_by_iou(Batch(samples, truth, predictions), settings)
    statistic = over_all_classes(Boxes, records.lazy(), Totals(samples), settings)[None]
    count = len(statistic.units)
    weights = np.vstack([np.ones(count), draw_weights(count, 6)])

    replicates = statistic.under(weights)

    for index, row in enumerate(weights):
        expected = metrics_with_copies(records, samples, row[scenes].astype(int).tolist(), settings)
        found = {name: each[index] for name, each in replicates.items() if np.isfinite(each[index])}
        known = {name: value for name, value in expected.items() if value is not None}
        assert found == pytest.approx(known, abs=1e-12)

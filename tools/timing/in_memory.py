"""Times `NuScenesEvaluator` on arrays: `python -m tools.timing.in_memory PREPARED PREDICTIONS`."""

import json
import sys
import time
from typing import Any

import numpy as np
import polars as pl

from highbeam import NuScenesEvaluator
from highbeam.detection.headings import ROTATION, yaw
from highbeam.protocols.nuscenes.columns import VELOCITY
from highbeam.protocols.nuscenes.reading.truth import load_prepared
from highbeam.protocols.nuscenes.settings import ATTRIBUTES


def pack(boxes: pl.DataFrame, names: list[str]) -> dict[str, Any]:
    """A table of boxes as the evaluator's arrays. `names` are the categories and classes."""

    def codes(column: str, values: list[str]) -> Any:
        return boxes[column].cast(pl.Enum(values)).to_physical().cast(pl.Int64).to_numpy()

    geometry = boxes.select("x", "y", "z", "length", "width", "height", yaw())
    return {
        "boxes": np.ascontiguousarray(geometry.to_numpy()),
        "labels": codes("category", names),
        "sample": boxes["sample_index"].to_numpy(),
        "velocities": np.ascontiguousarray(boxes.select(VELOCITY).to_numpy()),
        "attributes": codes("attribute", ["", *ATTRIBUTES]) - 1,
    }


def main(prepared: str, table: str) -> None:
    truth = load_prepared(prepared)
    labels = truth.labels.read(truth.samples["stored_index"])
    index = pl.col("sample").cast(pl.Enum(truth.samples["sample"])).to_physical().cast(pl.Int64)
    boxes = pl.read_parquet(table).with_columns(sample_index=index, category="class")
    names = sorted({*labels["category"].unique(), *boxes["category"].unique()})
    predictions = pack(boxes, names) | {"scores": boxes["score"].to_numpy()}
    true = pack(labels, names) | {
        "points": labels["points"].to_numpy(),
        "rotations": labels.select(ROTATION).to_numpy(),
    }
    ego = truth.samples.select("ego_x", "ego_y").to_numpy()
    del boxes

    started = time.perf_counter()
    evaluator = NuScenesEvaluator(names)
    evaluator.update(predictions, true, ego=ego)
    metrics = evaluator.compute()
    print(json.dumps({"seconds": time.perf_counter() - started, "metrics": metrics}))


if __name__ == "__main__":
    main(*sys.argv[1:])

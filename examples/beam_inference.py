"""Inference and scoring in one Beam pipeline, on synthetic rooms.

python -m examples.beam_inference runs/inference
"""

import sys
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import apache_beam as beam
import numpy as np
import polars as pl
import pyarrow as pa
from apache_beam.ml.inference.base import KeyedModelHandler, ModelHandler, RunInference
from apache_beam.runners.portability.fn_api_runner import FnApiRunner

from highbeam.beam import Evaluate

CHAIR = {"class": "chair", "dx": 0.6, "dy": 0.6, "dz": 1.0, "yaw": 0.0}


class ChairDetector(ModelHandler):
    """Stands in for a model: it puts one chair at the mean of a room's points."""

    def load_model(self) -> Any:
        return partial(np.mean, axis=0)

    def run_inference(self, clouds: Sequence[Any], model: Any, *_: Any) -> Iterator[Any]:
        for points in clouds:
            x, y, z = model(points)
            yield pa.Table.from_pylist([{**CHAIR, "x": x, "y": y, "z": z, "score": 0.9}])


def main(folder: Path) -> None:
    random = np.random.default_rng(0)
    centres = {f"room-{number}": random.uniform(-3, 3, 3) for number in range(20)}
    clouds = {room: random.normal(centre, 0.3, (10, 3)) for room, centre in centres.items()}
    labels = [{"sample": n, **CHAIR, "x": x, "y": y, "z": z} for n, (x, y, z) in centres.items()]
    folder.mkdir(parents=True, exist_ok=True)
    pl.DataFrame(labels).write_csv(truth := folder / "truth.csv")

    with beam.Pipeline(FnApiRunner()) as pipeline:
        _ = (
            pipeline
            | beam.Create(clouds.items())
            | RunInference(KeyedModelHandler(ChairDetector()))
            | Evaluate("boxes", truth=truth, output=folder / "run", overwrite=True)
            | beam.Map(print)
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]))

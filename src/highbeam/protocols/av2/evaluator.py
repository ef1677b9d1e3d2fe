"""Argoverse 2's metrics, inside a training loop."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import polars as pl

from highbeam.plugin import BOX, Batch, DetectionEvaluator, InputError
from highbeam.protocols.av2 import Av2
from highbeam.protocols.av2.logs import find_logs
from highbeam.protocols.av2.region import Surroundings
from highbeam.protocols.av2.rotations import with_rotation
from highbeam.protocols.av2.settings import CLASSES, UNSCORED_CLASSES, Av2Settings


class Av2Evaluator(DetectionEvaluator[Av2Settings]):
    """The `av2` benchmark on arrays.

    `classes` names the integers in `labels`: by default the 26 scored ones, in alphabetical order.
    `logs` is the folder of the split, whose maps and poses give the region of interest.
    """

    __module__ = "highbeam"
    benchmark = Av2
    prediction_keys: ClassVar = {"rotations": float}
    truth_keys: ClassVar = {"rotations": float, "points": int}

    def __init__(
        self,
        classes: Sequence[str] | None = None,
        *,
        logs: str | os.PathLike[str] | None = None,
        **settings: Any,
    ) -> None:
        super().__init__(classes, **settings)
        for name in sorted(set(self.classes or ()) - {*CLASSES, *UNSCORED_CLASSES}):
            raise InputError(f"classes lists {name!r}, and av2 scores {', '.join(CLASSES)}.")
        if self.settings.roi and logs is None:
            raise InputError("Give logs, the folder of the split with its maps, or set roi=False.")
        self.logs = None if logs is None else os.fspath(logs)

    @cached_property
    def _surroundings(self) -> Surroundings:
        return Surroundings(find_logs(self.logs) if self.logs and self.settings.roi else {})

    def __getstate__(self) -> dict[str, Any]:
        """The maps are read again when they are needed."""
        return {key: each for key, each in super().__getstate__().items() if key != "_surroundings"}

    def update(
        self,
        predictions: Mapping[str, Any],
        truth: Mapping[str, Any],
        sweeps: Iterable[tuple[str, int]] | None = None,
    ) -> None:
        """Matches whole sweeps.

        Both have `boxes` (N, 7) as x, y, z, length, width, height and yaw, `labels` (N,) and
        `sample` (N,), and may have `rotations` (N, 4) as w, x, y, z, which replace the yaw.
        Predictions add `scores`, and the truth `points`. `sweeps[sample]` is that sample's log id
        and timestamp in nanoseconds, which the region of interest needs.
        """
        packed = self._pack(predictions, truth)
        if "points" not in truth:
            raise InputError("truth needs the key 'points', since a label with none is not scored.")
        packed.truth.require_between("points", 0, None)
        if sweeps is None:
            if self.settings.roi:
                raise InputError("The region of interest needs sweeps: each log id and timestamp.")
            return self._add(packed)
        try:
            pairs = [(str(log), time) for log, time in sweeps]
        except (TypeError, ValueError):
            raise InputError(
                "sweeps must hold a pair (log_id, timestamp_ns) for each sample."
            ) from None
        rows = packed.of_samples("sweeps", np.arange(len(pairs)), int)
        times = packed.of_samples("sweeps", [time for _, time in pairs], int)
        logs = np.array([log for log, _ in pairs], str)
        return self._add(packed, scene=logs[rows], timestamp_ns=times)

    def compute(self) -> dict[str, float | None]:
        """What `metrics.json` would hold for everything seen so far."""
        if "scene" in (samples := self._join_parts().samples):
            sweeps = (
                samples.select(pl.format("{}/{}", "scene", "timestamp_ns")).to_series().drop_nulls()
            )
            for repeated in sweeps.filter(sweeps.is_duplicated()).head(1):
                raise InputError(
                    f"The sweep {repeated} was given twice, and would count twice. A distributed "
                    "sampler pads its last batch that way: leave the repeats out."
                )
        return super().compute()

    def read(self, batch: Batch) -> Batch:
        labels, predictions = map(with_rotation, (batch.labels, batch.predictions))
        turned = replace(batch, labels=labels, predictions=predictions, arrays=self._surroundings)
        return super().read(turned)

    def match(self, benchmark: Any, batch: Batch) -> pl.DataFrame:
        return super().match(benchmark, batch).drop(*BOX, "points")

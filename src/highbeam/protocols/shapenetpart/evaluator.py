"""ShapeNetPart's mIoU, on arrays in this process."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from highbeam.driver.arrays import as_array
from highbeam.driver.evaluator import Evaluator
from highbeam.driver.in_memory import score_batch
from highbeam.protocols.shapenetpart import ShapeNetPart
from highbeam.protocols.shapenetpart.scores import tabulate
from highbeam.protocols.shapenetpart.settings import ShapeNetPartSettings
from highbeam.protocols.shapenetpart.shapes import PartCounter, PartCounts, Shape
from highbeam.schemas.errors import InputError


class PartEvaluator(Evaluator[ShapeNetPartSettings, PartCounts]):
    """Instance and class mIoU, with the settings and metrics of `shapenetpart`."""

    __module__ = "highbeam"
    benchmark = ShapeNetPart

    def update(
        self, predictions: ArrayLike, truth: ArrayLike, sample: ArrayLike | None = None
    ) -> None:
        """Adds N points: predicted labels (N,) or logits (N, parts), and true labels (N,).

        `sample` (N,) tells each point's shape, in any order. Without it they are all one shape.
        """
        true = as_array("truth", truth, int, (None,))
        try:
            logits = np.ndim(predictions) > 1
        except (TypeError, ValueError, RuntimeError) as error:
            raise InputError(f"predictions is not an array: {error}") from None
        predicted = as_array(
            "predictions", predictions, float, (len(true), None) if logits else true.shape
        )
        owners = (
            np.zeros_like(true) if sample is None else as_array("sample", sample, int, true.shape)
        )
        order = np.argsort(owners, kind="stable")
        shapes, starts = np.unique(owners[order], return_index=True)
        counter = PartCounter(self.settings)
        counts = [
            counter.count(
                Shape(true[own], predicted[own], f"truth of shape {n}", f"predictions of shape {n}")
            )
            for n, own in zip(shapes, np.split(order, starts)[1:], strict=True)
        ]
        self.refuse_blocked(counter.findings())
        self._parts += filter(None, counts)

    def compute(self) -> dict[str, float | None]:
        """The metrics of every shape so far. That of a category without shapes is None."""
        batch = tabulate({str(number): shape for number, shape in enumerate(self._parts)})
        return score_batch(ShapeNetPart(self.settings), batch)

    def _to_plain(self, part: PartCounts) -> Any:
        return part.category, np.stack(part[1:]).tolist()

    def _from_plain(self, plain: Any) -> PartCounts:
        return PartCounts(plain[0], *np.array(plain[1]))

    def _from_old(self, old: Any) -> Iterable[PartCounts]:
        """That was a tuple of the update's shapes."""
        return list(old)

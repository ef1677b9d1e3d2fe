"""An evaluator's state as a tensor, which torchmetrics knows how to move, reset and gather."""

import copy
import io
import pickle
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Generic, TypeVar

import torch
from numpy.typing import NDArray
from torch import Tensor
from torchmetrics import Metric

from highbeam.driver.evaluator import Evaluator
from highbeam.schemas.errors import InputError

E = TypeVar("E", bound=Evaluator[Any, Any])

Packed = Mapping[str, Tensor]
"""Tensors with a row an object, over all the samples of a batch."""


class EvaluatorMetric(Metric, Generic[E]):
    """Each update fills an evaluator of its own, and is kept as the bytes of its pickle.

    Bytes concatenate, so processes may have any number of updates each, or none. They only ever
    come from the job's own processes: the state is neither written to nor read from a checkpoint.
    """

    is_differentiable = False
    higher_is_better = True
    full_state_update = False

    updates: Any

    def __init__(self, evaluator: E, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._blank = evaluator
        self.add_state("updates", default=[], dist_reduce_fx="cat")
        self.reset()

    def reset(self) -> None:
        super().reset()
        # For an empty list torchmetrics would gather floats, against the other processes' bytes.
        self.updates = [torch.zeros(0, dtype=torch.uint8, device=self.device)]

    def persistent(self, mode: bool = False) -> None:
        if mode:
            raise NotImplementedError(f"{type(self).__name__} keeps no state in checkpoints.")

    def _load_from_state_dict(self, *arguments: Any) -> None:
        torch.nn.Module._load_from_state_dict(self, *arguments)

    @contextmanager
    def _updating(self) -> Iterator[E]:
        """An empty evaluator, which joins the state unless the block raises."""
        evaluator = copy.deepcopy(self._blank)
        yield evaluator
        content = bytearray(pickle.dumps(evaluator))
        self.updates.append(torch.frombuffer(content, dtype=torch.uint8).to(self.device))

    def _merged(self) -> E:
        """One evaluator with every update, in the order of the processes' ranks."""
        parts = [self.updates] if isinstance(self.updates, Tensor) else self.updates
        content = b"".join(to_numpy(part).tobytes() for part in parts)
        stream, merged = io.BytesIO(content), copy.deepcopy(self._blank)
        while stream.tell() < len(content):
            merged.merge(pickle.load(stream))
        return merged


def to_numpy(tensor: Tensor) -> NDArray[Any]:
    """From any device. Floats become float64, which is exact, since NumPy has no bfloat16."""
    tensor = torch.as_tensor(tensor).detach().cpu()
    array: NDArray[Any] = (tensor.double() if tensor.is_floating_point() else tensor).numpy()
    return array


def unpack(name: str, packed: Packed, **keys: str) -> dict[str, NDArray[Any]]:
    """The entries that `keys` names, each under its keyword."""
    if missing := [key for key in keys.values() if key not in packed]:
        raise InputError(f"{name} lacks {' and '.join(map(repr, missing))}.")
    return {ours: to_numpy(packed[theirs]) for ours, theirs in keys.items()}

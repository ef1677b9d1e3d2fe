"""Frames as checked masks, and as pixel counts."""

from collections.abc import Iterable, Sequence

import msgspec
import numpy as np
import polars as pl

from highbeam.comparison.truth_digest import digest, with_digests
from highbeam.protocols.lyft import checks, masks
from highbeam.protocols.lyft import settings as lyft
from highbeam.protocols.lyft.masks import Bitmap
from highbeam.protocols.lyft.reading.frames import CarlaLabel, Frame, Mask, Truth
from highbeam.protocols.lyft.settings import CLASSES, LyftSettings
from highbeam.quality.inspection import Inspection
from highbeam.schemas.benchmark import Batch
from highbeam.storage import files

_LABELS = {"class": pl.String, "sample": pl.String, "row": pl.Int64}
_LABELS |= dict.fromkeys(["width", "height", "label_pixels"], pl.Int64)
_PREDICTIONS = dict.fromkeys(["predicted_pixels", "true_positives"], pl.Int64)


class FrameReader(Inspection):
    """Reads frames one by one, and keeps what the checks found."""

    def __init__(self, settings: LyftSettings) -> None:
        super().__init__()
        self._settings, self._last_id = settings, settings.last_class_id
        self._soft_mask = checks.unless_accepted(checks.SOFT_MASK, settings)

    def read(self, frame: Frame) -> tuple[list[Bitmap], list[Bitmap]] | None:
        """The true and the predicted masks, by class. None for a frame that cannot be scored."""
        truth = self._masks(frame.truth)
        predicted = self._masks(frame.prediction) if frame.prediction else []
        if truth is None or predicted is None:
            return None
        shape, expected = truth[0].values.shape, f"{truth[0].source} is {_size(truth[0])}"
        fits = [
            self.passes(
                checks.WRONG_SIZE,
                mask.values.shape != shape
                and f"{mask.source} is {_size(mask)} pixels, and {expected}",
            )
            for mask in [*truth[1:], *predicted]
        ]
        if not all(fits):
            return None
        true = [mask.values for mask in truth]
        found = [mask.values for mask in predicted] or [np.zeros(shape, bool)] * len(CLASSES)
        if predicted:
            swapped = masks.fit_better_swapped(true, found)
            self.passes(checks.CLASSES_SWAPPED, swapped and predicted[0].source)
        return true, found

    def _masks(self, frame: Truth) -> list[Mask] | None:
        if isinstance(frame, CarlaLabel):
            label = self.attempt(checks.BROKEN_PNG, frame.read)
            return label and self._from_label(label)
        read = self.attempt(checks.BROKEN_PNG, frame.read)
        return read and [self._members(mask) for mask in read]

    def _members(self, mask: Mask) -> Mask:
        largest, members = mask.values.max(), mask.values.astype(bool)
        soft = largest > 1 and not np.array_equal(members, mask.values == largest)
        self.passes(self._soft_mask, soft and f"{mask.source} holds values up to {largest}")
        self.passes(checks.MASK_NOT_BINARY, largest > 1 and f"{mask.source} holds {largest}")
        return Mask(members, mask.source)

    def _from_label(self, label: Mask) -> list[Mask]:
        settings, largest = self._settings, label.values.max()
        self.passes(
            checks.UNKNOWN_CLASS,
            largest > self._last_id
            and f"{label.source} holds the id {largest}, and the last is {self._last_id}",
        )
        if "hood_row" not in settings.model_fields_set:
            unusual = len(label.values) != lyft.LABEL_HEIGHT
            self.passes(
                checks.UNUSUAL_HEIGHT, unusual and f"{label.source} is {_size(label)} pixels"
            )
        return [Mask(each, label.source) for each in masks.car_and_road(label.values, settings)]


def _size(mask: Mask) -> str:
    height, width = mask.values.shape
    return f"{width} x {height}"


def read_frames(frames: Sequence[Frame], settings: LyftSettings) -> Batch:
    """A label and a prediction for each frame and class, row for row.

    Masks are counted as they are read, so memory holds one frame however large the shard is.
    """
    reader, labels, predictions = FrameReader(settings), [], []
    digests = [0] * len(frames)
    for index, frame in enumerate(frames):
        if read := reader.read(frame):
            digests[index] = digest(*map(np.packbits, read[0]))
            for name, true, found in zip(CLASSES, *read, strict=True):
                labelled, predicted, both = masks.count_overlap(true, found)
                labels.append((name, frame.sample, frame.row, *true.shape[::-1], labelled))
                predictions.append((predicted, both))
    samples = pl.DataFrame(
        [
            (each.sample, each.truth.name, each.prediction and each.prediction.name)
            for each in frames
        ],
        dict.fromkeys(["sample", "truth_name", "prediction_name"], pl.String),
        orient="row",
    )
    return Batch(
        with_digests(samples, digests),
        pl.DataFrame(labels, _LABELS, orient="row"),
        pl.DataFrame(predictions, _PREDICTIONS, orient="row"),
        reader.findings(),
    )


def remember_frames(scratch: str, frames: Sequence[Frame]) -> None:
    """Notes where the frames are, so that the report need not search the inputs again."""
    files.write(_index(scratch), msgspec.json.encode(frames))


def recall_frames(scratch: str, samples: Iterable[str]) -> list[Frame]:
    frames = msgspec.json.decode(files.read_bytes(_index(scratch)), type=list[Frame])
    by_sample = {frame.sample: frame for frame in frames}
    return [by_sample[sample] for sample in samples]


def _index(scratch: str) -> str:
    return files.join(scratch, "frames.json")

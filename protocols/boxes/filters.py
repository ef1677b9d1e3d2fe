"""What is done to labels and predictions before they are matched."""

from dataclasses import replace

import polars as pl

from highbeam.protocols.boxes.settings import BoxSettings, Origin
from highbeam.schemas.benchmark import Batch


def center_boxes(batch: Batch, settings: BoxSettings) -> Batch:
    """Moves each z that is given at the bottom face to the geometric centre."""
    return replace(
        batch,
        labels=_centered(batch.labels, settings.origin),
        predictions=_centered(batch.predictions, settings.prediction_origin or settings.origin),
    )


def keep_listed_classes(batch: Batch, settings: BoxSettings) -> Batch:
    """With `iou_per_class`, only its classes are scored."""
    if not settings.iou_per_class:
        return batch
    listed = pl.col("class").is_in(list(settings.iou_per_class))
    return replace(
        batch, labels=batch.labels.filter(listed), predictions=batch.predictions.filter(listed)
    )


def drop_ignored_predictions(batch: Batch, _: BoxSettings) -> Batch:
    """Ignored labels stay, as ignore regions."""
    return replace(batch, predictions=batch.predictions.filter(~pl.col("ignore")))


def _centered(boxes: pl.DataFrame, origin: Origin) -> pl.DataFrame:
    return boxes.with_columns(pl.col("z") + pl.col("dz") / 2) if origin == "bottom" else boxes


STEPS = {
    "center boxes": center_boxes,
    "keep listed classes": keep_listed_classes,
    "drop ignored predictions": drop_ignored_predictions,
}

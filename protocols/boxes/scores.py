"""From one class's match records to its average precision, and from the classes to mAP."""

from collections.abc import Mapping
from dataclasses import dataclass
from statistics import fmean

import numpy as np
import polars as pl
from numpy.typing import NDArray

from highbeam.detection.recall_slots import cutoff_ranks, fill_slots, r11, r40
from highbeam.protocols.boxes.settings import BoxSettings, Interpolation

Floats = NDArray[np.float64]

CURVE_RECALLS = np.arange(101) / 100
"""Where curves are sampled to be drawn. No metric depends on it."""


@dataclass(frozen=True)
class Curve:
    """One class at one threshold. `precision` is the best at or beyond each of `CURVE_RECALLS`."""

    average_precision: float
    true_positives: int
    false_positives: int
    precision: Floats


@dataclass(frozen=True)
class ClassSummary:
    """The counted labels, the predictions, and a curve for each of the settings' suffixes."""

    labels: int
    predictions: int
    curves: Mapping[str, Curve]


def rank_predictions(records: pl.LazyFrame, samples: pl.DataFrame) -> pl.LazyFrame:
    """The predictions by descending score, then in the order of `samples`, then by row."""
    order = samples.lazy().select("sample").with_row_index("sample_index")
    return (
        records.filter(kind="prediction")
        .join(order, on="sample")
        .sort("score", "sample_index", "row", descending=[True, False, False])
    )


def counted_labels(records: pl.LazyFrame, settings: BoxSettings) -> pl.LazyFrame:
    """The labels that are not ignore regions."""
    return records.filter(pl.col(f"outcome{settings.suffixes[0]}") != "ignored", kind="label")


def summarise_class(
    records: pl.LazyFrame, samples: pl.DataFrame, settings: BoxSettings
) -> ClassSummary:
    labels = counted_labels(records, settings).select(pl.len()).collect().item()
    outcomes = {suffix: pl.col(f"outcome{suffix}") for suffix in settings.suffixes}
    hits = records.select(
        "kind",
        "sample",
        "row",
        "score",
        *(pl.when(each != "ignored").then(each == "tp") for each in outcomes.values()),
    )
    ranked = rank_predictions(hits, samples).select(outcomes.values()).collect()
    curves = {
        suffix: _curve(column.drop_nulls().to_numpy(), labels, settings.interpolation)
        for suffix, column in zip(outcomes, ranked, strict=True)
    }
    return ClassSummary(labels, ranked.height, curves)


def average_precision(precision: Floats, labels: int, interpolation: Interpolation) -> float:
    """From the precision at each true positive, in rank order. Without one it is 0."""
    if not len(precision):
        return 0.0
    if interpolation == "all":
        return float(_best_from_here(precision).sum() / labels)
    slots = fill_slots(precision[cutoff_ranks(len(precision), labels)])
    return r11(slots) if interpolation == "r11" else r40(slots)


def box_metrics(
    summaries: Mapping[str, ClassSummary], settings: BoxSettings
) -> dict[str, float | None]:
    """mAP and each class's AP.

    With `iou_per_class` the mean is over exactly its classes, and one without labels scores 0.
    Otherwise such a class has no AP, and with no other class there is no mean.
    """
    metrics: dict[str, float | None] = {}
    for suffix in settings.suffixes:
        by_class: dict[str, float | None] = (
            dict.fromkeys(settings.iou_per_class, 0.0)
            if settings.iou_per_class
            else dict.fromkeys(sorted(summaries))
        )
        for name, summary in summaries.items():
            if summary.labels:
                by_class[name] = summary.curves[suffix].average_precision
        defined = [value for value in by_class.values() if value is not None]
        metrics[f"mAP{suffix}"] = fmean(defined) if defined else None
        metrics |= {f"AP/{name}{suffix}": value for name, value in by_class.items()}
    return metrics


def _curve(hits: NDArray[np.bool_], labels: int, interpolation: Interpolation) -> Curve:
    ranks = np.flatnonzero(hits) + 1
    found = np.arange(1, len(ranks) + 1)
    precision = found / ranks
    reached = np.searchsorted(found / max(labels, 1), CURVE_RECALLS)
    return Curve(
        average_precision(precision, labels, interpolation),
        true_positives=len(ranks),
        false_positives=len(hits) - len(ranks),
        precision=np.append(_best_from_here(precision), 0.0)[reached],
    )


def _best_from_here(precision: Floats) -> Floats:
    return np.maximum.accumulate(precision[::-1])[::-1]

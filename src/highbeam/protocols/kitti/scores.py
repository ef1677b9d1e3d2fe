"""From the match records to the 41-slot curves, and from those to the benchmark's figures."""

from collections.abc import Iterator, Mapping
from itertools import product

import numpy as np

from highbeam.comparison.bootstrap import mean_of_known
from highbeam.detection import curves
from highbeam.detection.class_records import ClassRecords, Part
from highbeam.detection.curves import Curve
from highbeam.detection.pairs import Floats
from highbeam.detection.ranking import total_above
from highbeam.detection.recall_slots import r11, r40
from highbeam.protocols.kitti import settings as kitti
from highbeam.protocols.kitti.curves import RECALLS, choose_cutoffs
from highbeam.protocols.kitti.report import ClassCurves
from highbeam.protocols.kitti.roles import WITHOUT_ALPHA, detections_tally
from highbeam.protocols.kitti.settings import metric_name
from highbeam.protocols.kitti.view import OVERLAPS
from highbeam.schemas.benchmark import Totals
from highbeam.schemas.bootstrap import Replicates


def score(name: str, part: Part) -> Replicates:
    """In percent. In a band, a difficulty at which no label counts has no figures."""
    metrics = {}
    for (metric, difficulty), curve, labels in _curves(part):
        percent = np.where(part.by_object & (labels == 0), np.nan, 100)
        for average, of in zip(kitti.AVERAGES, (r40, r11), strict=True):
            metrics[metric_name(name, metric, difficulty, average)] = percent * of(curve.precision)
    return metrics


def over_classes(by_class: Mapping[str, Replicates]) -> Replicates:
    return {
        metric_name(kitti.OVERALL, *key): mean_of_known(
            of[metric_name(name, *key)] for name, of in by_class.items()
        )
        for key in product(kitti.MATCHED_BY, kitti.DIFFICULTIES, kitti.AVERAGES)
    }


def unsupported(totals: Totals) -> set[str]:
    """The devkit omits the metrics for which no detection has a box."""
    names = set()
    for metric, (space, _) in kitti.MATCHED_BY.items():
        omitted = [
            name
            for name in kitti.CLASSES
            if not totals.tallies[detections_tally(name, space)]
            or (metric == "aos" and totals.tallies[WITHOUT_ALPHA])
        ]
        if len(omitted) == len(kitti.CLASSES):
            omitted.append(kitti.OVERALL)
        for name, *rest in product(omitted, kitti.DIFFICULTIES, kitti.AVERAGES):
            names.add(metric_name(name, metric, *rest))
    return names


def summarise(records: ClassRecords) -> ClassCurves:
    return {
        key: Curve(RECALLS, curve.precision[0], curve.score[0])
        for key, curve, _ in _curves(Part(records))
    }


def _curves(part: Part) -> Iterator[tuple[tuple[str, str], Curve, Floats]]:
    """By metric and difficulty, the slots and cut-offs (R, 41), and the labels (R,)."""
    for (space, ending), difficulty in product(OVERLAPS, kitti.DIFFICULTIES):
        name = f"{space}{ending} {difficulty}"
        ranking = part[name]
        labels = ranking.label_copies()
        cutoffs = choose_cutoffs(part[f"{name} cutoffs"], labels)
        true, false = (total_above(ranking, cutoffs, own) for own in (ranking.hits, ~ranking.hits))
        totals = {space + ending: true}
        if space == "image":
            turned = part[f"{name} aos"]
            totals["aos"] = total_above(turned, cutoffs, turned.hits, turned.values[0])
        for metric, total in totals.items():
            # Where neutral labels took every detection, the devkit divides 0 by 0. Here that is 0.
            slots = curves.best_from_here(total / np.maximum(true + false, 1))
            yield (metric, difficulty), Curve(RECALLS, slots, cutoffs), labels

"""From the match records to the 41-slot curves, and from those to the benchmark's figures."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import product
from math import pi

import numpy as np
import polars as pl

from highbeam.comparison.bootstrap import mean_of_known
from highbeam.detection import curves
from highbeam.detection.class_records import ClassRecords, Part
from highbeam.detection.curves import Curve
from highbeam.detection.pairs import Floats
from highbeam.detection.protocol import Detection, Metrics
from highbeam.detection.ranking import Ranking, total_above
from highbeam.detection.recall_slots import r11, r40
from highbeam.detection.view import IS_LABEL, Matching, Slicing, bands
from highbeam.protocols.kitti import settings as kitti
from highbeam.protocols.kitti.curves import RECALLS, choose_cutoffs
from highbeam.protocols.kitti.matching import LOOSE_COLUMNS
from highbeam.protocols.kitti.report import ClassCurves, present
from highbeam.protocols.kitti.roles import HAS_POSITION, WITHOUT_ALPHA, detections_tally
from highbeam.protocols.kitti.settings import KittiSettings, metric_name
from highbeam.schemas.benchmark import FRACTION, PERCENT, Scale, Scores, Totals
from highbeam.schemas.bootstrap import Replicates

TRUNCATIONS = (0.15, 0.3)

_SPACE, _DIFFICULTY = kitti.MATCHINGS[-1]
_OVERLAPS = tuple(dict.fromkeys(kitti.MATCHED_BY.values()))


class KittiProtocol(Detection[KittiSettings]):
    """The main matching is that of 3D at hard, in which every label counts that counts anywhere."""

    sample_columns = ("drive",)
    label_columns = ("line", "type", "truncation", "occlusion", "x", "y", "z")
    shared_columns = ("type", "alpha", *kitti.IMAGE_BOX, "h", "w", "l", "x", "y", "z", "ry")

    unit, unit_otherwise = "drive", "frame"
    if_unnamed = (
        "Each frame without a drive is resampled by itself. The frames of a drive are not "
        "independent, so the intervals are too narrow: give the setting `drives`."
    )
    found = "matched in 3D"
    class_metric = "{}_3d/moderate_R40"
    recall_metric = "recall_3d"
    skips_unlabelled = False
    on = "above the class's 3D IoU"

    def objects(self, records: pl.LazyFrame) -> pl.LazyFrame:
        """Each object's last record, with the outcomes of all nine beside it."""
        stored = records.collect_schema()
        columns = {name: pl.col(name) for name in ("delta_similarity", *LOOSE_COLUMNS)}
        if "finds" not in stored:  # The first release stored neither this nor the loose columns.
            columns["finds"] = pl.col("match")
        for name in LOOSE_COLUMNS:
            loose = name + kitti.LOOSE
            columns[loose] = pl.col(loose) if loose in stored else columns[name]
        return records.with_columns(
            column.shift(back).alias(f"{name} {space} {difficulty}")
            for back, (space, difficulty) in enumerate(reversed(kitti.MATCHINGS))
            for name, column in columns.items()
        ).filter(space=_SPACE, difficulty=_DIFFICULTY)

    def box(self, samples: pl.DataFrame) -> dict[str, pl.Expr]:
        """From the camera's frame, where y points down to the bottom face."""
        x, y, z, height = map(pl.col, "xyzh")
        return {
            "forward_m": pl.when(HAS_POSITION["bev"]).then(z),
            "left_m": pl.when(HAS_POSITION["bev"]).then(-x),
            "up_m": height / 2 - y,
            "length": pl.col("l"),
            "width": pl.col("w"),
            "height": height,
            "heading": -pl.col("ry") - pi / 2,
        }

    def matchings(self) -> dict[str, Matching]:
        """A detection counts as what it adds to the totals, and goes with the label it `finds`."""
        found = {}
        for (space, ending), difficulty in product(_OVERLAPS, kitti.DIFFICULTIES):
            outcome, match, _, tp, fp, sets_cutoff, finds = (
                pl.col(f"{name}{ending} {space} {difficulty}") for name in LOOSE_COLUMNS
            )
            hits = {
                "": pl.when(tp + fp > 0).then(tp > 0),
                " cutoffs": pl.when(sets_cutoff).then(True),
            }
            similarity = pl.col(f"delta_similarity {space} {difficulty}")
            if space == "image":
                hits[" aos"] = pl.when(similarity != 0).then(True)
            of_label = pl.when(outcome != "ignored").then(outcome == "tp")
            for role, hit in hits.items():
                found[f"{space}{ending} {difficulty}{role}"] = Matching(
                    pl.when(IS_LABEL).then(of_label).otherwise(hit),
                    pl.coalesce(finds, match),
                    [similarity] if role == " aos" else [],
                )
        main = f"{_SPACE} {_DIFFICULTY}"
        return {main: found[main], **found}

    def min_iou(self, name: str) -> float:
        return self.settings.min_overlap(name, _SPACE)

    def slicings(self) -> list[Slicing]:
        return [
            *super().slicings(),
            Slicing(
                "occlusion", pl.col("occlusion").cast(pl.Int64, strict=False), labels_only=True
            ),
            Slicing("truncation", bands(pl.col("truncation"), TRUNCATIONS), labels_only=True),
        ]

    def classes(self, _: Collection[str], /) -> Sequence[str]:
        return kitti.CLASSES

    def average_precision(self, ranking: Ranking) -> Floats:
        return curves.average_precision(ranking, "r40")

    def score(self, name: str, part: Part) -> Replicates:
        """In percent. In a band, a difficulty at which no label counts has no figures."""
        metrics = {}
        for (metric, difficulty), curve, labels in _curves(part):
            percent = np.where(part.by_object & (labels == 0), np.nan, 100)
            for average, of in zip(kitti.AVERAGES, (r40, r11), strict=True):
                metrics[metric_name(name, metric, difficulty, average)] = percent * of(
                    curve.precision
                )
        return metrics

    def over_classes(self, by_class: Mapping[str, Replicates]) -> Replicates:
        return {
            metric_name(kitti.OVERALL, *key): mean_of_known(
                of[metric_name(name, *key)] for name, of in by_class.items()
            )
            for key in product(kitti.MATCHED_BY, kitti.DIFFICULTIES, kitti.AVERAGES)
        }

    def unsupported(self, totals: Totals) -> set[str]:
        """The devkit omits the metrics for which no detection has a box."""
        names = set()
        for metric, (space, _) in kitti.MATCHED_BY.items():
            omitted = [
                name
                for name in kitti.CLASSES
                if not totals.tallies[detections_tally(name, space)]
                or (metric == "aos" and totals.tallies[WITHOUT_ALPHA])
            ]
            omitted += [kitti.OVERALL] * (len(omitted) == len(kitti.CLASSES))
            for name, *rest in product(omitted, kitti.DIFFICULTIES, kitti.AVERAGES):
                names.add(metric_name(name, metric, *rest))
        return names

    def summarise(self, name: str, records: ClassRecords) -> ClassCurves:
        return {
            key: Curve(RECALLS, curve.precision[0], curve.score[0])
            for key, curve, _ in _curves(Part(records))
        }

    def report(
        self, metrics: Metrics, summaries: Mapping[str, ClassCurves], totals: Totals
    ) -> Scores:
        return present(metrics, summaries, self.settings)


def _curves(part: Part) -> Iterator[tuple[tuple[str, str], Curve, Floats]]:
    """By metric and difficulty, the slots and cut-offs (R, 41), and the labels (R,)."""
    for (space, ending), difficulty in product(_OVERLAPS, kitti.DIFFICULTIES):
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


def scale(metric: str) -> Scale:
    return FRACTION if metric.startswith(KittiProtocol.recall_metric) else PERCENT

"""nuScenes 3D detection."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, ClassVar

import polars as pl

from highbeam.detection.benchmark import BoxBenchmark
from highbeam.detection.class_records import ClassRecords, Part
from highbeam.detection.pairs import Floats
from highbeam.detection.ranking import Ranked
from highbeam.detection.view import Matching, RecordColumns, Slicing, bands, from_the_vehicle
from highbeam.protocols.nuscenes import filters, scores, support, validation
from highbeam.protocols.nuscenes.columns import SPEED, match_column
from highbeam.protocols.nuscenes.matching import COMPARED
from highbeam.protocols.nuscenes.mistakes import recognise_mistakes
from highbeam.protocols.nuscenes.preparation import PreparedTables
from highbeam.protocols.nuscenes.reading import inputs
from highbeam.protocols.nuscenes.records import check_records, match_records, truth_rows
from highbeam.protocols.nuscenes.report import present
from highbeam.protocols.nuscenes.settings import ERRORS, NuScenesSettings
from highbeam.quality.coverage import check_any_prediction
from highbeam.schemas.benchmark import (
    ERROR,
    FRACTION,
    Batch,
    Job,
    Metrics,
    Plan,
    Scale,
    Scores,
    Step,
    Totals,
    Wording,
)
from highbeam.schemas.bootstrap import Replicates
from highbeam.schemas.checks import Finding
from highbeam.schemas.planning import Pending, after
from highbeam.schemas.profile import Rule

POINT_COUNTS = (5, 20, 100)
SPEEDS = (0.2, 2.0, 8.0)


class NuScenes(BoxBenchmark[NuScenesSettings], PreparedTables):
    name = "nuscenes"
    title = "nuScenes 3D detection"
    input_help: ClassVar = {
        "truth": (
            "The nuScenes data root or its version folder, or the folder that `highbeam prepare` "
            "wrote. A table of boxes (CSV or Parquet) also works."
        ),
        "predictions": "The official submission JSON, or a table of boxes with scores.",
        "split": (
            "Optional. An official split such as val or mini_val, or a file of scene names or "
            "sample tokens. By default, every labelled sample."
        ),
    }
    Settings = NuScenesSettings
    official = True
    # As in the devkit. Half-precision scores tie so often that this moves mAP's fourth digit.
    later_first = True
    planning_rounds = inputs.PLANNING_ROUNDS
    columns = RecordColumns(
        sample_key="position",
        of_samples=("night", "rain", "location", "scene"),
        internal=("position", "ego_x", "ego_y", "ego_yaw", "stored_index"),
        of_objects=("x", "y", "z", "yaw", "vx", "vy", "speed", "range_m", "attribute"),
        of_labels=("x", "y", "z", "range_m", "points", "visibility", "token"),
        compared=COMPARED,
    )

    def __init__(self, settings: NuScenesSettings) -> None:
        super().__init__(settings)
        self.skips_unlabelled = settings.mean_over == "labelled"
        self.wording = Wording(
            found="matched at the true-positive distance",
            on=f"within {settings.dist_th_tp:g} m",
            near=f"within {settings.near_m:g} m",
            class_metric="map_{}",
            class_title="AP",
            recall_metric=f"recall_{settings.dist_th_tp}",
        )

    def plan(self, job: Job[NuScenesSettings]) -> Pending[Plan]:
        return after(inputs.plan(job), partial(support.noting_form, job))

    def read_boxes(self, job: Job[NuScenesSettings], shard: inputs.NuScenesShard) -> Batch:
        return inputs.read(job, shard)

    def steps(self) -> Mapping[str, Step[NuScenesSettings]]:
        return {
            "recognise mistakes": recognise_mistakes,
            **filters.FILTERS,
            "derive attributes": support.derive_and_count,
        }

    def match_boxes(self, batch: Batch) -> pl.DataFrame:
        return match_records(batch, self.settings)

    def box(self, samples: pl.DataFrame) -> Mapping[str, pl.Expr]:
        measures = {"distance": pl.col("range_m"), "speed": SPEED}
        return from_the_vehicle(samples, "position") | measures

    def matchings(self) -> Mapping[str, Matching]:
        main = self.settings.dist_th_tp

        def within(threshold: float) -> Matching:
            match = pl.col(match_column(threshold))
            errors = list(map(pl.col, ERRORS)) if threshold == main else []
            return Matching(match.is_not_null(), match, errors)

        return {str(each): within(each) for each in (main, *self.settings.dist_ths)}

    def classes(self, present: Collection[str], /) -> Sequence[str]:
        return self.settings.classes

    def average_precision(self, ranked: Ranked) -> Floats:
        return scores.figures_of(ranked, self.settings)[0]

    def score(self, name: str, part: Part) -> Replicates:
        return scores.score(name, part, self.settings)

    def over_classes(self, by_class: Mapping[str, Replicates]) -> Replicates:
        return scores.over_classes(by_class, self.settings)

    def unsupported(self, totals: Totals) -> Collection[str]:
        return support.unsupported(totals, self.settings)

    def score_scale(self, metric: str) -> Scale:
        return ERROR if metric.split("_")[0].removeprefix("m") in ERRORS else FRACTION

    def summarise(self, name: str, records: ClassRecords) -> Any:
        return scores.summarise(records, self.settings)

    def report(self, metrics: Metrics, summaries: Mapping[str, Any], totals: Totals) -> Scores:
        return present(metrics, summaries, totals.facts.get("meta"), self.settings)

    def slicings(self) -> Sequence[Slicing]:
        points, speed = bands(pl.col("points"), POINT_COUNTS), bands(pl.col("speed"), SPEEDS)
        return [
            *super().slicings(),
            Slicing("visibility", pl.col("visibility"), side="label"),
            Slicing("points", points, side="label", title="lidar and radar points"),
            Slicing("speed", speed, side="label", title="speed, metres a second"),
        ]

    def check_records(self, batch: Batch, records: pl.DataFrame) -> Iterable[Finding]:
        return check_records(batch, records, self.settings)

    def check_totals(self, totals: Totals) -> Iterable[Finding | Rule]:
        return [
            check_any_prediction(totals, self.settings),
            *support.check_support(totals, self.settings),
            *validation.rules(self.settings),
        ]

    def profile(self, batch: Batch, rows: pl.DataFrame) -> Mapping[str, pl.Expr]:
        return filters.profiled(batch, rows, self.settings)

    def sources(self, job: Job[NuScenesSettings]) -> Mapping[str, Sequence[str]]:
        return inputs.sources(job)

    def truth_rows(self, records: pl.LazyFrame) -> pl.LazyFrame:
        return truth_rows(records)

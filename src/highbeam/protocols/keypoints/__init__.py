"""3D keypoint repeatability, after Tombari, Salti and Di Stefano."""

from collections.abc import Container, Iterable, Mapping
from typing import Any, ClassVar

import polars as pl

from highbeam.protocols.keypoints import matching, report, scores
from highbeam.protocols.keypoints.reading import planning
from highbeam.protocols.keypoints.reading.loading import read_scenes
from highbeam.protocols.keypoints.settings import MEASURES, KeypointSettings
from highbeam.reports.spreadsheets import table_csv
from highbeam.schemas.abilities import Resampling
from highbeam.schemas.benchmark import (
    COUNT,
    FRACTION,
    Batch,
    Benchmark,
    Job,
    Names,
    Plan,
    Scale,
    Scores,
    Totals,
)
from highbeam.schemas.bootstrap import Statistics
from highbeam.schemas.checks import Finding
from highbeam.schemas.display import Table
from highbeam.schemas.planning import Pending


class Keypoints(Benchmark[KeypointSettings], Resampling):
    name = "keypoints"
    title = "3D keypoint repeatability"
    input_help: ClassVar = {
        "truth": (
            "The data set's root folder, with an .ini file for each scene, and the PLY clouds and "
            ".xf poses that these name."
        ),
        "predictions": (
            "A folder with a .feat file for each detector and cloud, such as "
            "MeshDoG_scene005_0.3.feat."
        ),
        "split": (
            "Optional. The name of a folder in the data set, or a file with one scene name per "
            "line."
        ),
    }
    Settings = KeypointSettings
    official = True
    samples_are_units = True
    flattered_by: ClassVar = {
        "pairs_left_out": ("relative_repeatability*", "scale_repeatability*"),
        "nothing_repeated": ("scale_repeatability*",),
    }

    def plan(self, job: Job[KeypointSettings]) -> Pending[Plan]:
        return planning.plan(job)

    def read(self, job: Job[KeypointSettings], shard: Any) -> Batch:
        return read_scenes(*shard)

    def match(self, batch: Batch) -> pl.DataFrame:
        return matching.match_keypoints(batch, self.settings)

    def combine(self, name: str, records: pl.LazyFrame, samples: pl.DataFrame) -> Any:
        return scores.score_pairs(name, records, samples)

    def finish(self, summaries: Mapping[str, Any], totals: Totals) -> Scores:
        pairs = scores.gather_pairs(summaries.values())
        groups = scores.mean_by_group(pairs)
        return Scores(
            metrics=scores.name_metrics(pairs),
            headline=report.headline(groups),
            tables=[report.summary_table(groups)],
            sections=report.sections(pairs, groups),
            files={report.PAIRS_FILE: table_csv(Table("", pairs.columns, pairs.rows()))},
        )

    def check_records(self, batch: Batch, records: pl.DataFrame) -> Iterable[Finding]:
        return matching.check_repeats(batch, records)

    def scale(self, metric: str) -> Scale:
        return COUNT if metric.startswith("absolute") else FRACTION

    def names(self) -> Names:
        return Names([name + group for name in MEASURES for group in ("", "/*")], slices=())

    def scored_truth(self, job: Job[KeypointSettings]) -> Container[str]:
        return planning.data_set_of(job).paths

    def truth_rows(self, records: pl.LazyFrame) -> pl.LazyFrame:
        return scores.placed_models(records)

    def statistics(self, records: pl.LazyFrame, totals: Totals) -> Statistics:
        return scores.resample_scenes(records, totals, self.settings)

"""How often a model reads the state of a mapped traffic light correctly."""

from collections.abc import Mapping
from typing import Any, ClassVar

import polars as pl

from highbeam import plugin

PREDICTIONS = [plugin.Column(name, pl.String) for name in ("sample", "light", "class")]
TRUTH = [*PREDICTIONS, plugin.Column("scene", pl.String)]
TWICE = plugin.Check("read_twice", "error", "lights are read twice", "Keep one row for each.")


class LightSettings(plugin.Settings):
    ignored_states: tuple[str, ...] = ("off",)
    """Lights that are labelled with one of these states are not scored."""


def drop_ignored(batch: plugin.Batch, settings: LightSettings) -> plugin.Batch:
    return batch.keeping(labels=~pl.col("class").is_in(settings.ignored_states))


class TrafficLights(plugin.Benchmark[LightSettings], plugin.Resampling):
    name = "traffic-lights"
    title = "Traffic light states"
    input_help: ClassVar = {
        "truth": "A table with the columns sample, scene, light and class, which is the state.",
        "predictions": "A table with the columns sample, light and class.",
        "split": "Optional. A file with one sample id per line.",
    }
    Settings = LightSettings

    def plan(self, job: plugin.Job[LightSettings]) -> plugin.Pending[plugin.Plan]:
        return plugin.plan_tables(job, TRUTH, PREDICTIONS)

    def read(self, job: plugin.Job[LightSettings], shard: Any) -> plugin.Batch:
        batch = plugin.read_tables(shard)
        repeated = pl.struct("sample", "light").is_duplicated()
        return batch.noting(TWICE.test(batch.predictions, repeated, shard.predictions.place))

    def steps(self) -> Mapping[str, Any]:
        return {"filter by state": drop_ignored}

    def match(self, batch: plugin.Batch) -> pl.DataFrame:
        answers = batch.predictions.select("sample", "light", answer="class")
        records = batch.labels.join(answers, ["sample", "light"], "left", maintain_order="left")
        return records.with_columns(right=pl.col("answer").eq_missing(pl.col("class")))

    def combine(self, name: str, records: pl.LazyFrame, samples: pl.DataFrame) -> Any:
        return records.select(pl.sum("right"), pl.len()).collect().row(0)

    def finish(self, summaries: Mapping[str, Any], totals: plugin.Totals) -> plugin.Scores:
        right, lights = map(sum, zip((0, 0), *summaries.values(), strict=True))
        metrics = {f"accuracy/{state}": own / of for state, (own, of) in summaries.items()}
        metrics["accuracy"] = right / lights if lights else None
        return plugin.Scores(metrics, headline={"Accuracy": "accuracy"})

    def statistics(self, records: pl.LazyFrame, totals: plugin.Totals) -> Mapping[str | None, Any]:
        records = records.join(totals.samples.lazy(), "sample")
        scenes = records.group_by("scene").agg(pl.sum("right"), pl.len()).sort("scene").collect()
        right, lights = scenes["right"].to_numpy(), scenes["len"].to_numpy()
        whole = plugin.Statistic(
            scenes["scene"].to_list(), lambda times: {"accuracy": times @ right / (times @ lights)}
        )
        return {None: whole}

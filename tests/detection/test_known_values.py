"""A slice holds what is known to be in it, and gives only the figures that can be known."""

from dataclasses import replace
from math import nan

import numpy as np
import polars as pl
import pytest

import highbeam
from highbeam.detection.conditions import parse_condition
from highbeam.formats.tables import OWN
from highbeam.protocols.boxes import Boxes
from tests.detection.warehouse_runs import figures_in
from tests.oriented_boxes import box, table

FAST = {"name": "fast", "where": "vx > 5"}
TRUTH = table([box(x=10.0 * n) for n in range(4)]).with_columns(
    vx=pl.Series([nan, 10, nan, 10]), vy=0.0, firmware=pl.Series(["2.1", "2.1", "2.1", "2.10"])
)
FOUND = table([box(x=10.0 * n, score=0.8 - n / 10) for n in range(-1, 3)], scored=True)


def labels_by_slice(run, start):
    rows = run.scores.files["slices.parquet"].filter(pl.col("slice").str.starts_with(start))
    return dict(rows.filter(pl.col("class").is_null()).select("slice", "labels").rows())


@pytest.mark.parametrize(
    ("sql", "wanted"),
    [
        ("v > 5", [None, True, False]),
        ("NOT v < 5", [None, True, False]),
        ("v IS NULL", [True, False, False]),
        ("coalesce(v, 0) < 1", [True, False, True]),
        ("1 + v / v > 0", [None, True, None]),
        ("abs(sqrt(v - 1) / 2) > 0", [None, True, None]),
    ],
)
def test_nan_satisfies_no_condition(sql, wanted):
    rows = pl.DataFrame({"v": [nan, 10, 0]})
    assert rows.select(parse_condition(sql, rows.schema)).to_series().to_list() == wanted


def test_a_column_that_the_predictions_lack_gives_recall_alone(score):
    run = score(TRUTH, FOUND, slices=FAST, at_score=0.5)
    assert labels_by_slice(run, "fast") == {"fast": 2}
    found = figures_in(run, "fast")
    assert set(found.values()) == {0.5}
    assert all(metric.startswith("recall") for metric in found)
    statistic = run.benchmark.statistics(run.records.lazy(), run.totals)["fast"]
    weights = np.ones((1, len(statistic.units)))
    assert statistic.over_classes({TRUTH["class"][0]: statistic.under(weights)}) == found

    moving = score(TRUTH, FOUND.with_columns(vx=9.0, vy=0.0), slices=FAST, at_score=0.5)
    assert figures_in(moving, "fast")[f"precision_at_s0.5_{TRUTH['class'][0]}"] == 0.5
    assert "recall" not in figures_in(moving, "fast")


def test_a_class_without_predictions_does_not_hide_that_the_others_lack_a_column(score):
    truth = pl.concat([TRUTH, TRUTH.with_columns(pl.lit("a").alias("class"))])
    assert figures_in(score(truth, FOUND, slices=FAST), "fast")["recall"] == 0.25


def test_numbers_that_are_written_differently_are_different_values(score, tmp_path):
    rules = [
        {"by": "firmware"},
        {"by": ["firmware", "vx"]},
        {"name": "firmware new", "where": "firmware = '2.10'"},
        {"name": "firmware 2", "where": "firmware BETWEEN 2 AND 3"},
    ]
    wanted = {"firmware=2.1": 3, "firmware=2.10": 1, "firmware new": 1, "firmware 2": 4}
    wanted |= {"firmware=2.1 & vx=10": 1, "firmware=2.10 & vx=10": 1}
    assert labels_by_slice(score(TRUTH, FOUND, slices=rules), "firmware") == wanted

    truth = TRUTH.with_columns(sample=pl.Series(list("abcd")))
    truth.select("sample", "firmware").write_csv(tags := tmp_path / "tags.csv")
    found = FOUND.with_columns(truth["sample"])
    tagged = score(truth.drop("firmware"), found, slices=rules, sample_tags=str(tags))
    assert labels_by_slice(tagged, "firmware") == wanted


def test_day_and_dry_are_the_samples_known_to_be_so(score, tmp_path):
    (tags := tmp_path / "tags.csv").write_text("sample,night,rain\na,1,0\nb,0,0\nc,0,0\nd,,1\n")
    truth, found = (each.with_columns(sample=pl.Series(list("abcd"))) for each in (TRUTH, FOUND))
    run = score(truth, found, sample_tags=str(tags), slices={"by": ["day", "dry"]})
    assert labels_by_slice(run, "da") | labels_by_slice(run, "dr") == {
        "day": 2,
        "dry": 3,
        "day & dry": 2,
    }
    assert {"day", "dry"} <= set(run.benchmark.names().slices)


class WithSensors(Boxes):
    def read_boxes(self, job, shard):
        batch = super().read_boxes(job, shard)
        sensor = pl.when(pl.col("x") < 5).then(pl.lit("radar")).otherwise(pl.lit("lidar"))
        return replace(
            batch, predictions=batch.predictions.with_columns(sensor.alias(OWN + "sensor"))
        )


def test_a_predictions_own_column_slices_the_precision(score):
    missed = {"name": "missed", "where": "kind = 'label' AND NOT hit", "take": "count"}
    false = {"name": "false", "where": "sensor IS NOT NULL AND NOT hit", "take": "count"}
    settings = {"slices": {"by": "sensor"}, "at_score": 0.85, "metrics": [missed, false]}
    run, name = score(TRUTH, FOUND, WithSensors, **settings), TRUTH["class"][0]
    assert figures_in(run, "sensor=radar") == {
        "precision": 0.5,
        f"precision_{name}": 0.5,
        f"precision_at_s0.85_{name}": 0,
        f"fp_per_sample_at_s0.85_{name}": 1,
        "false": 1,
        f"false/{name}": 1,
    }
    assert figures_in(run, "sensor=lidar")["precision"] == 1
    statistic = run.benchmark.statistics(run.records.lazy(), run.totals)["sensor=radar"]
    drawn = statistic.over_classes({name: statistic.under(np.array([[3.0], [0.0]]))})
    np.testing.assert_equal(drawn["precision"], [0.5, nan])
    with pytest.raises(highbeam.InputError, match="firmware, which only labels have, and sensor"):
        score(TRUTH, FOUND, WithSensors, slices={"by": ["sensor", "firmware"]})


def test_a_metric_reads_a_column_of_both_tables_from_each_objects_own(score):
    truth = table([box(), box(x=9.0)]).with_columns(sensor=pl.Series(["radar", "lidar"]))
    found = table([box(x=x, score=0.9) for x in (0.0, 30.0, 40.0)], scored=True)
    found = found.with_columns(sensor=pl.Series(["radar", "radar", "camera"]))
    errors = {"name": "errors", "where": "NOT hit AND sensor != 'camera'", "take": "count"}
    run = score(truth, found, metrics=[errors], slices={"by": "sensor"})
    assert run.metrics["errors"] == 2
    named = {each for each in run.scores.files["slices.parquet"]["slice"] if "sensor" in each}
    assert named == {"sensor=lidar", "sensor=radar"}

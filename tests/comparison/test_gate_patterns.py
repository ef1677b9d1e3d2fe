import numpy as np
import polars as pl
import pytest

from highbeam.comparison import bootstrap
from highbeam.comparison.gates import judge_all
from highbeam.schemas.gates import Gate

PATTERN = Gate(metric="map_*", slice="distance=*", max_regression=0, significant=True)


def changes(rows):
    table = pl.DataFrame(
        rows, ["slice", "metric", "baseline", "candidate", "low", "high"], orient="row"
    )
    change = pl.col("candidate") - pl.col("baseline")
    return table.with_columns(
        pl.lit(None).alias("class"),
        change=change,
        direction=pl.when(change < 0).then(pl.lit("worse")).otherwise(pl.lit("better")),
        significant=None,
        note=None,
        labels=pl.col("baseline").is_not_null().cast(int),
        units=20,
    )


def test_a_pattern_skips_what_is_undefined_and_fails_what_became_null():
    table = changes(
        [
            ("distance=0-10", "map_car", 0.5, 0.6, 0.0, 0.2),
            ("distance=0-10", "map_bus", 0.5, None, None, None),
            ("distance=40+", "map_bus", None, None, None, None),
            ("night", "map_car", 0.5, 0.1, -0.5, -0.3),
        ]
    )
    assert [(each.subject, each.outcome) for each in judge_all([PATTERN], table)] == [
        ("map_car in distance=0-10", "passed"),
        ("map_bus in distance=0-10", "failed"),
    ]
    (undefined,) = judge_all([PATTERN], table[2])
    assert undefined.failed
    (unmatched,) = judge_all([PATTERN], table[3])
    assert (unmatched.failed, "no slice matches" in unmatched.reason) == (True, True)


@pytest.mark.slow
def test_equal_models_fail_a_pattern_at_most_one_time_in_twenty():
    """Each figure is a mean over 20 scenes, of a skewed quantity that both models draw alike.

    Its noise stays below the largest regression that noise may excuse.
    """
    random, weights = np.random.default_rng(0), bootstrap.draw_weights(20) / 20
    together = alone = 0
    for _ in range(400):
        before, after = 0.8 + 0.05 * random.beta(5, 1.5, (2, 20, 20))
        table = changes(
            [
                (
                    f"distance={n}",
                    "map_car",
                    old.mean(),
                    new.mean(),
                    *bootstrap.interval(weights @ (new - old), 20),
                )
                for n, (old, new) in enumerate(zip(before, after, strict=True))
            ]
        )
        together += any(each.failed for each in judge_all([PATTERN], table))
        alone += (table["high"] < 0).any()
    assert together / 400 <= 0.05 < 0.25 < alone / 400


@pytest.mark.parametrize(
    ("metric", "before", "after", "failed"),
    [
        ("map_*", 0.1, 0.0, True),
        ("map_*", 0.1, 0.005, True),
        ("map_*", 0.1, 0.05, False),
        ("map_*", 0.01, 0.0, False),
        ("map_bus", 0.01, 0.0, True),
    ],
)
def test_no_limit_allows_a_total_loss_but_of_a_patterns_rare_class(metric, before, after, failed):
    table = changes(
        [("night", "map_car", 0.5, 0.6, 0.0, 0.2), ("night", "map_bus", before, after, None, None)]
    )
    gate = Gate(metric=metric, slice="night", max_regression=0.5)
    assert judge_all([gate], table)[-1].failed == failed

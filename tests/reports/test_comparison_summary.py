import polars as pl
import pytest

from highbeam.reports.comparison_summary import _labels, _nearest_drift
from highbeam.reports.comparison_tables import movers_table


class Compared:
    """Two runs that differ on one route, which has so many labels. None is lost or gained."""

    passed = True

    def __init__(self, labels):
        self.headline = {"Driving Score": None}
        self.labels = pl.DataFrame(schema={"outcome": pl.String})
        self.movers = pl.DataFrame(
            {"route": "1711", "influence": 0.5, "labels": labels, "lost": 0, "gained": 0}
        )


@pytest.mark.parametrize("labels", [0, 1])
def test_labels_are_counted_only_where_there_are_some(labels):
    comparison = Compared(labels)
    table = movers_table(comparison, 5)
    assert [row[0] for row in table.rows] == ["1711"]
    assert ("lost" in table.columns) == bool(labels)
    assert _labels(comparison) == ["Labels: 0 lost, 0 gained."] * labels


def test_a_failed_gate_says_what_is_not_counted_as_lost():
    failed = Compared(1)
    failed.passed = False
    assert "at a lower score" in _labels(failed)[0]


@pytest.mark.parametrize(("gate", "cause"), [("map_car", 1), ("AP/bus@0.5", 2), ("nds", 0)])
def test_the_likely_cause_is_the_drift_of_the_failed_class(gate, cause):
    drift = ["pedestrian labels fell", "car predictions fell", "median bus range went up"]
    assert _nearest_drift(drift, [gate]) == drift[cause]

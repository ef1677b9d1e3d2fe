import numpy as np
import pytest

from highbeam.comparison import bootstrap


def test_each_replicate_draws_as_many_units_as_there_are():
    weights = bootstrap.draw_weights(17, 2500)
    assert weights.shape == (2500, 17)
    assert (weights.sum(axis=1) == 17).all()
    assert len(np.unique(weights, axis=0)) == 2500


def test_the_seed_decides_the_weights():
    first, again, other = (bootstrap.draw_weights(20, seed=seed) for seed in (1, 1, 2))
    assert (first == again).all()
    assert (first != other).any()


def test_too_few_units_give_no_interval():
    values = np.linspace(0, 1, 1000)
    assert bootstrap.interval(values, bootstrap.MIN_UNITS - 1) is None
    assert bootstrap.interval(values, 10_000) == pytest.approx((0.025, 0.975), abs=1e-4)


def test_a_metric_that_is_often_undefined_has_no_interval():
    values = np.linspace(0, 1, 1000)
    assert bootstrap.interval(np.where(values < 0.05, np.nan, values), 150)
    assert bootstrap.interval(np.where(values < 0.2, np.nan, values), 150) is None


def test_a_weighted_mean_leaves_out_unknown_values():
    means = bootstrap.weighted_mean(np.array([1, 4, np.nan]), np.array([[2.0, 1, 5], [0, 0, 3]]))
    np.testing.assert_array_equal(means, [2, np.nan])


@pytest.mark.parametrize("units", [bootstrap.MIN_UNITS, 15, 150])
def test_the_interval_of_a_mean_covers_it_about_95_times_in_100(units):
    weights = bootstrap.draw_weights(units)
    studies = np.random.default_rng(0).normal(size=(1000, units))
    bounds = [bootstrap.interval(bootstrap.weighted_mean(each, weights), units) for each in studies]
    assert 0.92 <= np.mean([low <= 0 <= high for low, high in bounds]) <= 0.98

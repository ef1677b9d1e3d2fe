"""The weighted curves against the plain ones, on rankings with every box written out again."""

import numpy as np
import pytest

from highbeam.comparison.bootstrap import draw_weights
from highbeam.protocols.nuscenes import curves, repeated_curves
from highbeam.protocols.nuscenes.settings import NuScenesSettings


def random_ranking(random, size, scene_count):
    """Tied and zero scores, unknown errors, and scenes of very unequal size."""
    shares = random.dirichlet(np.full(scene_count, 0.5))
    scenes = random.choice(scene_count, size, p=shares)
    scores = np.sort(random.random(size).round(random.choice([1, 2, 9])))[::-1]
    hits = random.random(size) < scores * random.uniform(0.2, 1.5)
    errors = random.random((5, hits.sum()))
    errors[random.random(errors.shape) < np.array([[0], [0], [0.3], [0.95], [1]])] = np.nan
    missed = random.integers(0, 1 + random.choice([0, 2, size // 20]), scene_count)
    return scenes, scores, hits, errors, np.bincount(scenes[hits], minlength=scene_count) + missed


def written_out(scenes, scores, hits, errors, labels, weights, settings):
    copies = weights.astype(int)[scenes]
    scores, errors = np.repeat(scores, copies), np.repeat(errors, copies[hits], axis=1)
    hits = np.repeat(hits, copies)
    curve = curves.precision_curve(scores, hits, int(weights @ labels))
    means = curves.mean_errors(curve, curves.error_curves(curve, scores[hits], errors), settings)
    return [curves.average_precision(curve.precision, settings), *means]


@pytest.mark.parametrize("size", [0, 1, 3, 12, 60, 900, 9000])
@pytest.mark.parametrize("seed", range(6))
def test_whole_weights_act_like_repeated_scenes(size, seed):
    random = np.random.default_rng([size, seed])
    settings = NuScenesSettings(min_recall=[0.1, 0, 0.35][seed % 3])
    count = int(random.integers(2, 12))
    scenes, scores, hits, errors, labels = ranking = random_ranking(random, size, count)
    weights = np.vstack([np.ones(count), np.eye(count)[0], draw_weights(count, 20, seed)])
    expected = np.array([written_out(*ranking, row, settings) for row in weights]).T

    crossings = repeated_curves.cross_recalls(scenes[hits], weights @ labels, weights, settings)
    if crossings is None:
        assert (expected.T == [0, 1, 1, 1, 1, 1]).all()
        return
    ap = repeated_curves.repeated_average_precision(crossings, scenes, hits, weights, settings)
    means = repeated_curves.repeated_errors(crossings, scenes, hits, scores, errors, weights)
    np.testing.assert_allclose([ap, *means], expected, rtol=0, atol=1e-12)

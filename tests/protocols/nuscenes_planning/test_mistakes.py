"""The real paths of Agent-Driver under other conventions, and models that are merely weak."""

import json

import numpy as np
import pytest

from highbeam.protocols.nuscenes_planning import NuScenesPlanning, mistakes
from highbeam.protocols.nuscenes_planning.drives import Drives
from highbeam.protocols.nuscenes_planning.reading import as_paths
from tests.plain_runs import run_plainly
from tests.planned_drives import STEPS, Drive, score, tables_of, true_paths, write_paths


@pytest.fixture(scope="module")
def real(data):
    folder = data / "nuscenes"
    paths = folder / "planning" / "agent_driver.json"
    [batch] = run_plainly(NuScenesPlanning, folder / "mini_val", paths, "mini_val").batches
    return batch.arrays.drives, as_paths(batch.predictions)


def named(drives, paths):
    return {each.check.name for each in mistakes.recognise(drives, paths, "p") if each.failed}


def offsets(paths):
    return np.diff(paths, axis=1, prepend=0)


def on_map(paths, drives, *, moved=True):
    rotation, origin = (each[drives.keys] for each in drives.lidar)
    return paths @ rotation[:, :2, :2].swapaxes(1, 2) + moved * origin[:, None, :2]


@pytest.mark.parametrize("noise_m", [0, 0.3])
@pytest.mark.parametrize(
    ("convert", "expected"),
    [
        (lambda p, _: p, set()),
        (lambda p, _: p * 100, {"other_unit"}),
        (lambda p, _: p * [-1, 1], {"mirrored_x"}),
        (lambda p, _: p * [1, -1], {"mirrored_y"}),
        (lambda p, _: -p, {"mirrored_x", "mirrored_y"}),
        (lambda p, _: p[..., ::-1] * [-1, 1], {"swapped_axes"}),
        (lambda p, _: offsets(p), {"offsets"}),
        (lambda p, _: p[..., ::-1], {"swapped_axes"}),
        (lambda p, _: p[..., ::-1] * [1, -1], {"swapped_axes"}),
        (on_map, {"map_frame"}),
        (lambda p, drives: on_map(p, drives, moved=False), {"map_frame"}),
        (lambda p, _: offsets(p) * [-1, 1], {"offsets", "mirrored_x"}),
        (lambda p, _: offsets(p)[..., ::-1], {"offsets", "swapped_axes"}),
    ],
)
def test_a_convention_is_named(real, convert, expected, noise_m):
    drives, paths = real
    noisy = paths + np.random.default_rng(0).normal(0, noise_m, (len(paths), 1, 2)) * STEPS / 2
    assert named(drives, convert(noisy, drives)) == expected


def test_no_weak_model_raises_an_alarm_on_all_the_samples_or_on_some(real):
    drives, paths = real
    rng, straight = np.random.default_rng(0), drives.straight_paths()
    weak = [
        np.zeros_like(paths),
        straight,
        paths[::-1],
        np.broadcast_to(paths.mean(0), paths.shape),
    ]
    weak += [paths * share for share in (0.1, 0.2, 0.3, 0.5, 2)]
    weak += [
        straight + STEPS**2 * [pull, 0] for pull in (-0.5, -0.2, -0.1, -0.05, 0.05, 0.1, 0.2, 0.5)
    ]
    weak += [paths + rng.normal(0, spread, paths.shape) for spread in (1, 5, 50)]
    weak += [rng.normal(0, spread, paths.shape) for spread in (0.1, 1, 10)]
    weak += [np.where(np.arange(len(paths))[:, None, None] % 20, paths, 1e6)]
    for start, stop in [(0, 81), (0, 40), (40, 81), *((n, n + 15) for n in range(0, 66, 5))]:
        some = Drives(drives.frames, drives.keys[start:stop])
        alarms = {n: named(some, each[start:stop]) for n, each in enumerate(weak)}
        assert not {n: names for n, names in alarms.items() if names}, (start, stop)


def test_the_official_figure_stands_beside_the_mistake(data, tmp_path):
    given = json.loads((data / "nuscenes/planning/agent_driver.json").read_text())
    mirrored = {sample: np.array(path) * [-1, 1] for sample, path in given.items()}
    paths = write_paths(tmp_path / "p.json", mirrored)
    run = run_plainly(NuScenesPlanning, data / "nuscenes/mini_val", paths, "mini_val")
    assert run.findings["mirrored_x"].check.severity == "mistake"
    assert "m with x negated" in run.failed["mirrored_x"]
    assert run.metrics["vad/l2_avg"] > 0.6


def test_a_truth_whose_lidar_has_x_forward_is_named(tmp_path):
    drive = Drive([(2 * frame, 0) for frame in range(20)])
    assert list(score(tmp_path, tables_of(drive), true_paths(drive)).failed) == ["sideways_lidar"]


@pytest.mark.parametrize("meant", [False, True])
def test_a_split_that_the_truth_only_partly_has_blocks_unless_that_is_meant(data, meant):
    inputs = data / "nuscenes/mini_val", data / "nuscenes/planning/agent_driver.json"
    run = run_plainly(NuScenesPlanning, *inputs, "val", partial_split=meant)
    assert run.blocked != meant

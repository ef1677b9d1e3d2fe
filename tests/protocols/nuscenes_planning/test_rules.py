"""The three protocols on small drives. The vehicle goes north at 2 m a step, along x = 0."""

import zlib
from math import atan2, cos, pi, sin
from random import Random

import numpy as np
import polars as pl
import pytest
from scipy.spatial.transform import Rotation

from highbeam.protocols.nuscenes_planning import obstacles, raster
from tests.planned_drives import STEPS, Drive, Thing, northwards, score, tables_of, true_paths

ALL = {"uniad", "vad", "sparsedrive"}


@pytest.fixture
def first_sample(tmp_path):
    """The run in which the first sample has this path, and every other the true one."""

    def run(path, *things):
        drive = Drive(northwards(), things)
        return score(tmp_path, tables_of(drive), true_paths(drive) | {"s-0": path})

    return run


def beside(x):
    return STEPS * [0, 2] + [x, 0]


def colliding(run, step=3):
    return set(run.records.filter("collides", sample="s-0", step=step)["class"])


def test_uniad_takes_one_step_of_all_samples_and_the_others_average_those_with_six(first_sample):
    metrics = first_sample(STEPS * [1, 2]).metrics
    assert metrics["uniad/l2_2s"] == pytest.approx(4 / 7)
    assert metrics["uniad/l2_avg"] == pytest.approx((2 + 4 + 6) / 3 / 7)
    for name in ("vad", "sparsedrive"):
        assert metrics[f"{name}/l2_2s"] == pytest.approx(2.5)
        assert metrics[f"{name}/l2_avg"] == pytest.approx((1.5 + 2.5 + 3.5) / 3)


@pytest.mark.parametrize(
    ("thing", "seen_by"),
    [
        (Thing(5, 6), ALL),
        (Thing(5, 6, "human.pedestrian.adult"), {"vad", "sparsedrive"}),
        (Thing(5, 6, "human.pedestrian.stroller"), {"sparsedrive"}),
        (Thing(5, 6, "vehicle.emergency.police"), {"sparsedrive"}),
        (Thing(5, 6, "movable_object.trafficcone"), {"sparsedrive"}),
        (Thing(5, 6, points=0), {"uniad"}),
        (Thing(5, 6, frames=range(1, 7)), {"uniad", "sparsedrive"}),
        (Thing(5, 6, frames=range(3)), set()),
        (Thing(5, 6, frames=(0, 4, 5, 6)), {"vad"}),
        (Thing(15, 6, size=(2, 22, 2), heading=0), {"uniad", "sparsedrive"}),
    ],
)
def test_each_protocol_sees_its_own_obstacles(first_sample, thing, seen_by):
    assert colliding(first_sample(beside(5), thing)) == seen_by


def test_a_record_names_the_nearest_object_that_was_hit(first_sample):
    run = first_sample(beside(5), Thing(6, 8), Thing(5, 6, "vehicle.truck"))
    hits = run.records.filter(sample="s-0", step=3).select(
        "hit_category", "hit_instance", "hit_token"
    )
    assert hits.rows() == [("vehicle.truck", "s-thing1", "s-thing1-3")] * 3


def test_a_step_is_excused_where_the_true_path_hits_anything(first_sample):
    run = first_sample(beside(5), Thing(5, 6), Thing(0, 6))
    assert run.records.filter(sample="s-0", step=3)["truth_hits"].all()
    assert not colliding(run)


@pytest.mark.parametrize(("gap", "hit"), [(-0.001, True), (0.001, False)])
def test_sparsedrive_s_rectangle_is_exact_and_half_a_metre_ahead(first_sample, gap, hit):
    ahead = Thing(5, 6 + 0.5 + 4.084 / 2 + 2 + gap)
    assert ("sparsedrive" in colliding(first_sample(beside(5), ahead))) == hit


def test_only_sparsedrive_s_vehicle_turns(first_sample):
    eastwards, small = STEPS * [3, 0], (0.5, 0.5, 1)
    assert colliding(first_sample(eastwards, Thing(11.5, 0, size=small))) == {"sparsedrive"}
    assert colliding(first_sample(eastwards, Thing(9, 1.8, size=small))) == {"uniad", "vad"}


def test_a_position_off_the_grid_tests_its_border(tmp_path):
    drive = Drive(northwards(), [Thing(10, 25, size=(2, 50, 2))])
    run = score(tmp_path, tables_of(drive), true_paths(drive) | {"s-0": [[10, 500]] * 6})
    assert colliding(run) == {"uniad", "vad"}


def test_the_cells_are_those_of_opencv_4_7():
    def drawn(*corners):
        [cells] = raster.fills(np.array([corners]), np.arange(7)[None], np.arange(5)[None])
        return ["".join(".#"[int(cell)] for cell in row) for row in cells]

    inside, clipped = ([0, 1], [5, 0], [6, 3], [1, 4]), ([-4, 1], [3, -2], [5, 2], [-2, 5])
    assert drawn(*inside) == ["...###.", "######.", "#######", ".######", ".###..."]
    assert drawn(*clipped) == ["#####..", "#####..", "######.", "#####..", "###...."]


def test_random_quadrilaterals_fill_the_cells_of_opencv_4_7():
    """The checksum is of the same windows, after `cv2.fillPoly` 4.7.0 on 200 by 200 zero bytes."""
    random, windows, corners = Random(0), [], []
    for _ in range(2000):
        windows.append(window := [(0, 92, 184)[int(3 * random.random())] for _ in "xy"])
        reach = (3, 8, 30)[int(3 * random.random())]
        corners += [at + 8 + int(reach * (2 * random.random() - 1)) for at in window * 4]
    columns, rows = np.array(windows).T[..., None] + np.arange(16)
    cells = raster.fills(np.reshape(corners, (-1, 4, 2)), columns, rows)
    assert zlib.crc32(cells.tobytes()) == 3884244435


def test_each_protocol_places_an_obstacle_in_its_own_way_under_a_tilt(tmp_path):
    tables, rng = tables_of(drive := Drive(northwards(), [Thing(5, 6)])), np.random.default_rng(0)

    def tilt(row):
        turn, matrix = Rotation.from_rotvec(rng.normal(0, 0.3, 3)), np.eye(4)
        row["rotation"] = np.roll(turn.as_quat(), 1).tolist()
        matrix[:3, :3], matrix[:3, 3] = turn.as_matrix(), row["translation"]
        return matrix

    tables["calibrated_sensor"][0]["translation"] = [1, 0, 2]
    [sensor], egos, labels = (
        list(map(tilt, tables[name]))
        for name in ("calibrated_sensor", "ego_pose", "sample_annotation")
    )
    traffic = score(tmp_path, tables, true_paths(drive)).batches[0].arrays

    def a(matrix):
        return atan2(-matrix[0, 1], matrix[0, 0])

    def b(matrix):
        return atan2(matrix[1, 0], matrix[0, 0])

    into_key, into_step = (np.linalg.inv(egos[frame] @ sensor) for frame in (0, 3))
    step_to_key, own = into_key @ egos[3] @ sensor, into_step @ labels[3]
    start, now = into_key @ labels[0], into_key @ labels[3]
    x, y = step_to_key[:2, :2] @ [cos(a(own)), sin(a(own))]
    expected = {
        obstacles.of_uniad: (
            step_to_key @ (own[:, 3] - [0, 0, 0.75, 0]),
            a(own) + a(sensor) + a(egos[3]) - b(egos[0]) - b(sensor),
        ),
        obstacles.of_vad: (now[:, 3], a(start) + b(now) - b(start)),
        obstacles.of_sparsedrive: (now[:, 3], atan2(y, x)),
    }
    for place, (centre, heading) in expected.items():
        found = place(traffic)
        found = found.take(found.slot == 2)
        assert [*found.centre[0], *found.heading] == pytest.approx([*centre[:2], heading])


def test_straight_on_keeps_the_speed_since_the_sample_before(tmp_path):
    drive = Drive([(0, frame**2) for frame in range(8)], [Thing(0, 7, frames=(7,))])
    run = score(tmp_path, tables_of(drive), true_paths(drive))
    steps = run.records.filter(pl.col("class") == "uniad", sample="s-1")
    assert steps["straight_l2"].to_list() == pytest.approx([k * k + k for k in range(1, 7)])
    assert steps["straight_collides"].to_list() == [False] * 5 + [True]
    assert run.totals.samples["speed_m_s"][:3].to_list() == pytest.approx([2, 2, 6])


def test_a_slice_is_the_protocol_on_its_samples_alone(tmp_path):
    def arc(side):
        return [(side * 10 * (1 - cos(n * pi / 12)), 10 * sin(n * pi / 12)) for n in range(7)]

    drives = [
        Drive(arc(-1), name="left", description="Night"),
        Drive(arc(1), name="right", description="Rain"),
        Drive(northwards(10), name="straight"),
        Drive(northwards(0.1), name="standing"),
    ]
    errors = {"left": 1, "right": 2, "straight": 3, "standing": 4}
    paths = {s: path + np.array([0, errors[s[:-2]]]) for s, path in true_paths(*drives).items()}
    slices = score(tmp_path, tables_of(*drives), paths).scores.files["slices.parquet"]
    found = dict(slices.filter(metric="vad/l2_avg").select("slice", "value").rows())
    expected = {f"manoeuvre={name}": error for name, error in errors.items()}
    expected |= {"speed=0-0.2": 4, "speed=2-8": 1.5, "speed=8+": 3, "night": 1, "rain": 2}
    assert found == pytest.approx(expected)


def test_a_protocol_that_counts_no_sample_gives_no_figure(tmp_path):
    drive = Drive(northwards(samples=6))
    metrics = score(tmp_path, tables_of(drive), true_paths(drive)).metrics
    assert (metrics["uniad/collision_avg"], metrics["vad/collision_avg"]) == (0, None)

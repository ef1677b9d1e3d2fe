"""The recognisers on synthetic boxes: each mistake is named, and a weak model is not one."""

from math import pi

import numpy as np
import polars as pl
import pytest

from highbeam.detection.headings import rotation_from_yaw
from highbeam.detection.mistakes import WHOLE_BOX, Recogniser
from highbeam.schemas.benchmark import Batch
from highbeam.schemas.checks import pool

SIZES = {"car": (4.6, 2.0, 1.5), "cyclist": (1.8, 0.6, 1.7), "person": (0.7, 0.7, 1.8)}
X, Y, Z, YAW, CLASS, SCORE = map(pl.col, ("x", "y", "z", "yaw", "class", "score"))


def draw_labels(rng, samples=30, each=8, reach=40.0, sizes=SIZES):
    count = samples * each
    names = rng.choice(list(sizes), count)
    dx, dy, dz = (np.array([sizes[name] for name in names]) * rng.uniform(0.9, 1.1, (count, 3))).T
    x, y = rng.uniform(-reach, reach, (2, count))
    where = {"sample": np.repeat([f"s{n}" for n in range(samples)], each), "class": names}
    box = {"x": x, "y": y, "z": dz / 2, "dx": dx, "dy": dy, "dz": dz}
    return pl.DataFrame(where | box | {"yaw": rng.uniform(-pi, pi, count)})


def detect(rng, labels, place=0.05, size=0.03, turn=0.03):
    """The arguments are standard deviations: in metres, as a share, and in radians."""

    def noise(deviation):
        return pl.lit(pl.Series(rng.normal(0, deviation, labels.height)))

    return labels.with_columns(
        *(pl.col(name) + noise(place) for name in "xyz"),
        *(pl.col(name) * noise(size).exp() for name in ("dx", "dy", "dz")),
        YAW + noise(turn),
        score=pl.Series(rng.uniform(0.05, 1, labels.height)),
    )


def failed(labels, predictions, shards=1, pose=None, **described):
    """The findings that fail, by name."""
    step, findings = Recogniser(**{"scored": WHOLE_BOX} | described), []
    for names in np.array_split(labels["sample"].unique(maintain_order=True).to_numpy(), shards):
        samples = pl.DataFrame({"sample": list(names)}).with_columns(**pose or {})
        own = (side.filter(pl.col("sample").is_in(list(names))) for side in (labels, predictions))
        findings += step(Batch(samples, *own)).findings
    return {f.check.name: f for f in pool(findings) if f.failed > f.check.allowed(f.examined)}


def mistakes(*arguments, **keywords):
    found = failed(*arguments, **keywords)
    return {name for name, each in found.items() if each.check.severity == "mistake"}


@pytest.fixture
def sound():
    rng = np.random.default_rng(0)
    labels = draw_labels(rng)
    return labels, detect(rng, labels)


SHIFTED = {"car": "cyclist", "cyclist": "person", "person": "car"}
CHANGES = [
    ("yaw_in_degrees", {"yaw": YAW.degrees()}),
    ("yaw_off_by_90_degrees", {"yaw": YAW + pi / 2}),
    ("yaw_off_by_180_degrees", {"yaw": YAW + pi}),
    ("yaw_mirrored_in_ego_frame", {"yaw": -YAW}),
    ("yaw_mirrored_and_turned_in_ego_frame", {"yaw": -YAW - pi / 2}),
    ("width_length_swapped", {"dx": "dy", "dy": "dx"}),
    ("size_order", {"dy": "dz", "dz": "dy"}),
    ("size_order", {"dx": "dz", "dz": "dx"}),
    ("origin_differs", {"z": Z - pl.col("dz") / 2}),
    ("wrong_frame", {"x": X + 900}),
    ("wrong_frame", {"x": X * 1000, "y": Y * 1000}),
    ("wrong_frame", {"y": -Y, "yaw": -YAW}),
    ("wrong_frame", {"x": -Y, "y": X}),
    ("wrong_frame", {"x": -Y, "y": -Z, "z": X}),
    ("classes_swapped", {"class": CLASS.replace("cyclist", "sign")}),
    ("classes_swapped", {"class": CLASS.replace(SHIFTED)}),
]


@pytest.mark.parametrize(("name", "change"), CHANGES)
def test_each_mistake_of_a_fair_model_is_named_and_no_other(name, change):
    for seed in range(3):
        rng = np.random.default_rng(seed)
        labels = draw_labels(rng, samples=rng.integers(30, 60))
        found = detect(rng, labels, *rng.uniform(0, [0.12, 0.06, 0.1]))
        found = pl.concat([found.with_columns(**change), clutter(rng, labels)])
        assert mistakes(labels, found.filter(0.15 * (name == "classes_swapped") < SCORE)) == {name}


def clutter(rng, labels):
    return detect(rng, labels, place=20).with_columns(SCORE * 0.15)


@pytest.mark.parametrize("seed", range(60))
def test_a_weak_model_is_no_mistake(seed):
    rng = np.random.default_rng(seed)
    labels = draw_labels(rng, rng.choice([1, 3, 10, 40]), rng.integers(1, 12), rng.choice([4, 60]))
    if seed % 2:  # A road or a room, where everything is parallel or at right angles.
        labels = labels.with_columns(yaw=(YAW / (pi / 2)).round() * pi / 2 + 0.01)
    found = detect(rng, labels, *map(rng.choice, ([0, 0.3, 1, 30], [0, 0.3, 1], [0, 0.5, 1.5])))

    def either(*values):
        return pl.lit(pl.Series(rng.choice(values, labels.height)))

    faults = [
        {"yaw": YAW + either(0, pi)},
        {"yaw": YAW + either(0, pi / 2)},
        {"yaw": pl.lit(0.0)},
        {"dx": pl.lit(1.0), "dy": pl.lit(1.01), "dz": pl.lit(1.02)},
        {"class": either(*SIZES)},
        {"class": CLASS.replace("cyclist", "person")},
        {"score": SCORE - 5},
    ]
    for index in rng.choice(len(faults), 2):
        found = found.with_columns(**faults[index])
    assert mistakes(labels, pl.concat([found, clutter(rng, labels)])) == set()


@pytest.mark.parametrize(("name", "change"), CHANGES[1:])
def test_a_few_boxes_prove_nothing(sound, name, change):
    labels, found = sound
    assert mistakes(labels[:8], found[:8].with_columns(**change)) == set()
    assert mistakes(labels, pl.concat([found[:16].with_columns(**change), found[16:]])) == set()


def test_square_boxes_have_no_length_and_no_heading():
    rng = np.random.default_rng(0)
    labels = draw_labels(rng, sizes={"crate": (1, 1, 1)})
    found = detect(rng, labels).with_columns(dx="dy", dy="dz", dz="dx", yaw=YAW + pi / 2)
    assert mistakes(labels, found) == set()


@pytest.mark.parametrize(
    ("change", "scored"),
    [
        ({"yaw": YAW + pi}, ["footprint"]),
        ({"yaw": YAW + pi / 2, "dx": "dy", "dy": "dx"}, ["footprint"]),
        ({"z": Z - pl.col("dz") / 2}, ["footprint", "height", "direction"]),
        ({"yaw": YAW.degrees(), "dx": "dz", "dz": "dx"}, []),
    ],
)
def test_a_mistake_that_moves_no_figure_is_let_be(sound, change, scored):
    labels, found = sound
    assert mistakes(labels, found.with_columns(**change))
    assert mistakes(labels, found.with_columns(**change), scored=scored) == set()


def test_boxes_given_twice(sound):
    labels, found = sound
    assert mistakes(pl.concat([labels, labels]), found) == {"duplicate_labels"}
    assert list(failed(labels, pl.concat([found, found]))) == ["duplicate_predictions"]
    assert failed(pl.concat([labels, labels[:6]]), pl.concat([found, found[:2]])) == {}
    also_trucks = pl.concat([found, found.filter(CLASS == "car").with_columns(CLASS + "rier")])
    assert failed(labels, also_trucks) == {}


def test_labels_in_degrees_are_found_when_the_predictions_agree(sound):
    both = (side.with_columns(YAW.degrees()) for side in sound)
    assert mistakes(*both) == {"yaw_in_degrees"}


@pytest.mark.parametrize(
    ("ego_x", "sign"), [(30.0, "from the vehicle's frame"), (900.0, "vehicle's")]
)
def test_predictions_that_were_left_in_the_vehicles_frame(sound, ego_x, sign):
    labels, found = sound
    in_map = {"x": ego_x - Y, "y": X, "yaw": YAW + pi / 2}
    pose = {"ego_x": ego_x, "ego_y": 0.0, "ego_yaw": pi / 2}
    labels = labels.with_columns(**in_map)
    assert sign in failed(labels, found, pose=pose)["wrong_frame"].examples[0]
    assert failed(labels, found.with_columns(**in_map), pose=pose) == {}


@pytest.mark.parametrize(("frame", "axis"), [("global", 0.0), ("ego", 1.0)])
def test_a_mirrored_heading_is_told_in_the_frame_where_it_happened(sound, frame, axis):
    labels, found = sound
    pose = {"ego_x": 5.0, "ego_y": 0.0, "ego_yaw": 1.0}
    mirrored = found.with_columns(yaw=2 * axis - YAW)
    assert mistakes(labels, mirrored, pose=pose) == {f"yaw_mirrored_in_{frame}_frame"}


def test_of_two_remedies_the_one_that_mends_most_boxes_is_given():
    # A mirror reverses the cars that cross, and only the others tell the two mistakes apart.
    rng = np.random.default_rng(0)
    labels = draw_labels(rng, sizes={"car": SIZES["car"]})
    labels = labels.with_columns(
        yaw=pl.when(pl.int_range(pl.len()) < 180).then(pi / 2).otherwise(1)
    )
    found = detect(rng, labels).with_columns(-YAW)
    assert mistakes(labels[:180], found[:180]) == {"yaw_off_by_180_degrees"}
    assert mistakes(labels, found, shards=3) == {"yaw_mirrored_in_ego_frame"}


@pytest.mark.parametrize("scale", [1, 2.0**600, 2.0**-600])
def test_a_quaternion_in_another_order_gets_no_remedy_for_its_yaw(sound, scale):
    labels, found = sound
    right = found.with_columns(**{k: v * scale for k, v in rotation_from_yaw(YAW).items()})
    assert mistakes(labels, right) == set()
    wrong = right.with_columns(qw="qx", qy="qz", qz="qw", yaw=pl.lit(pi))
    assert mistakes(labels, wrong) == {"quaternion_order"}


@pytest.mark.parametrize("change", [change for _, change in CHANGES[::3]])
def test_the_findings_do_not_depend_on_the_shards(sound, change):
    labels, found = sound
    found = found.with_columns(**change)
    assert failed(labels, found, shards=7) == failed(labels, found)


def test_cut_off_scores_and_unpredicted_classes_only_warn(sound):
    labels, found = sound
    found = found.filter(CLASS != "person").with_columns(score=0.6 + 0.4 * SCORE.rank() / pl.len())
    warned = failed(labels, found, shards=30)
    assert {name: each.examples for name, each in warned.items()} == {
        "scores_cut_off": (f"none of {found.height} is below 0.6",),
        "class_without_predictions": (f"'person' has {labels.height - found.height} labels",),
    }
    assert {each.check.severity for each in warned.values()} == {"warning"}
    assert failed(labels, found.with_columns(score=1), classes=["car", "cyclist"]) == {}


def test_a_benchmark_describes_its_own_columns_and_remedies(sound):
    labels, found = (side.rename({"yaw": "turn"}) for side in sound)
    described = {
        "columns": {"yaw": pl.col("turn")},
        "remedies": {"yaw_in_degrees": "Convert turn."},
    }
    warned = failed(labels, found.with_columns(pl.col("turn").degrees()), **described)
    assert warned["yaw_in_degrees"].check.remedy == "Convert turn."


def test_labels_in_centimetres_do_not_make_predictions_in_metres_seem_near(sound):
    labels, found = (side.with_columns(pl.col("x") + 200) for side in sound)
    lengths = pl.col("x", "y", "z", "dx", "dy", "dz")
    assert "wrong_frame" in failed(labels.with_columns(lengths * 100), found)

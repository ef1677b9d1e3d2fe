"""Waymo's inputs, checks and analysis, on synthetic frames."""

import gzip
import re

import numpy as np
import polars as pl
import pytest

import highbeam
from highbeam.bridge.waymo import encode_frame
from highbeam.detection.box_tables import BOX
from highbeam.protocols.waymo import Waymo
from highbeam.protocols.waymo.reading import inputs, objects
from highbeam.synthetic.waymo import make_frames, write_frames
from tests.plain_runs import run_plainly

CAR = [10.0, 0, 1, 4, 2, 2, 0]


def frames():
    return make_frames(40, 20, 40, reach_m=45)


@pytest.fixture(scope="module")
def paths(tmp_path_factory):
    folder = tmp_path_factory.mktemp("waymo")
    both = {"truth": str(folder / "gt.bin"), "predictions": str(folder / "p.bin")}
    write_frames(frames(), *both.values(), per_segment=4)
    return both


@pytest.fixture(scope="module")
def plain(paths):
    return run_plainly(Waymo, *paths.values(), shards=1)


@pytest.fixture
def score(tmp_path):
    def run(truth, predictions, **settings):
        (tmp_path / "gt.bin").write_bytes(truth)
        (tmp_path / "p.bin").write_bytes(predictions)
        return run_plainly(Waymo, tmp_path / "gt.bin", tmp_path / "p.bin", **settings)

    return run


def test_a_run_has_the_official_lines_and_the_whole_analysis(paths, plain, tmp_path, command):
    settings = ["--set=at_precision=0.5", "--shards=7"]
    flags = [f"--{name}={path}" for name, path in paths.items()]
    ended = command("evaluate", "waymo", *flags, *settings, "--output", tmp_path / "run")
    run = highbeam.load_run(tmp_path / "run")

    assert ended.stderr.count("warning") == 0
    assert {name: run.metrics[name] for name in plain.metrics} == plain.metrics
    text = (tmp_path / "run/waymo_metrics.txt").read_text()
    assert text in ended.stdout
    assert text.startswith("40 examples found.\n\nOBJECT_TYPE_TYPE_VEHICLE_LEVEL_1: [mAP 0.")
    assert text.splitlines()[26].startswith("RANGE_TYPE_SIGN_[50, +inf)_LEVEL_1: ")
    assert len(re.findall("mAPH ", text)) == 32
    assert 0 < run.metrics["recall_at_p50_vehicle"] < 1
    assert run.diagnosis()["vehicle"]["errors"]["duplicate"] > 0
    assert run.profile("classes")["labels"].sum() == 800

    segment = run.samples()["scene"][0]
    (split := tmp_path / "split.txt").write_text(
        "\n".join(run.samples().filter(scene=segment)["sample"])
    )
    alone = run_plainly(Waymo, *paths.values(), split).metrics
    sliced = run.slices().filter(slice=f"scene={segment}", **{"class": "vehicle"})
    assert all(alone.get(name, value) == value for name, value in sliced["metric", "value"].rows())

    worse = tmp_path / "worse.bin"
    turned = (
        f._replace(
            predictions=f.predictions | {"boxes": f.predictions["boxes"] + np.pi * np.eye(7)[6]}
        )
        for f in frames()
    )
    write_frames(turned, str(tmp_path / "gt.bin"), str(worse), per_segment=4)
    other = highbeam.evaluate(
        "waymo", truth=paths["truth"], predictions=worse, output=tmp_path / "other"
    )
    result = highbeam.compare(run, other, output=tmp_path / "compared", replicates=100)
    assert result.headline["mAPH L2"].high < 0
    assert result.headline["mAP L2"].direction == "same"


def test_a_replicate_equals_the_run_with_its_segments_repeated(plain, score):
    weights = [3, 0, 1, 0, 2, 1, 1, 0, 0, 2]
    records = plain.records.lazy().filter(pl.col("class") == "vehicle")
    drawn = plain.benchmark.statistics(records, plain.totals)[None].under(
        np.array([weights], float)
    )
    copies = [frame for number, frame in enumerate(frames()) for _ in range(weights[number // 4])]
    sides = (
        b"".join(encode_frame("a", n, **f[side]) for n, f in enumerate(copies)) for side in (0, 1)
    )
    expected = {name: value for name, value in score(*sides).metrics.items() if "vehicle" in name}
    assert {name: drawn[name].item() for name in expected} == expected


def test_a_perfect_result_passes_the_checks_though_float32_puts_it_above_one(tmp_path):
    both = {"truth": tmp_path / "gt.bin", "predictions": tmp_path / "p.bin"}
    for path in both.values():
        path.write_bytes(encode_frame("a", 1, [CAR], [1], points=9, scores=[0.9]))
    run = highbeam.evaluate("waymo", **both, output=tmp_path / "run")
    assert 1 < run.metrics["aph_l1_vehicle"] < 1 + 1e-6


def test_a_better_overlap_displaces_a_higher_score(score):
    loose = [10.4, 0, 1, 4, 2, 2, np.pi]
    run = score(
        encode_frame("a", 1, [CAR], [1], points=9),
        encode_frame("a", 1, [loose, CAR], [1, 1], scores=[0.9, 0.5]),
    )
    (label,) = run.records.filter(kind="label").to_dicts()
    spans = [(each["row"], each["low"], each["high"]) for each in label["partners"]]
    assert (label["match"], spans) == (0, [(0, 51, 90), (1, 0, 50)])
    assert (run.metrics["ap_l1_vehicle"], run.metrics["aph_l1_vehicle"]) == pytest.approx((1, 0.5))


def test_every_form_of_the_inputs_gives_the_same(paths, plain, tmp_path, monkeypatch):
    (batch,) = plain.batches
    labels = batch.labels.with_columns(pl.col("class").str.to_uppercase()).drop("row")
    labels.write_csv(tmp_path / "labels.csv")
    batch.predictions.drop("row").write_parquet(tmp_path / "p.parquet")
    numbers = {"VEHICLE": 1, "PEDESTRIAN": 2, "SIGN": 3, "CYCLIST": 4}
    fields = [*(f"{part}.{axis}" for part in ("center", "size") for axis in "xyz"), "heading"]
    columns = {
        **{f"box.{field}": pl.col(name) for field, name in zip(fields, BOX, strict=True)},
        "type": pl.col("class").replace_strict(numbers).cast(pl.Int8),
        "num_lidar_points_in_box": pl.col("points"),
        "difficulty_level.detection": pl.col("difficulty").replace(0, None),
    }
    key = pl.col("sample").str.split("/").list
    version_2 = labels.select(
        key.first().alias("key.segment_context_name"),
        key.last().cast(int).alias("key.frame_timestamp_micros"),
        **{f"[LiDARBoxComponent].{name}": each for name, each in columns.items()},
    )
    (folder := tmp_path / "validation/lidar_box").mkdir(parents=True)
    for (segment,), rows in version_2.group_by("key.segment_context_name"):
        rows.write_parquet(folder / f"{segment}.parquet")
    with open(paths["predictions"], "rb") as file:
        (tmp_path / "p.bin.gz").write_bytes(gzip.compress(file.read()))

    for truth, predictions in [("labels.csv", "p.bin.gz"), ("validation", "p.parquet")]:
        assert run_plainly(Waymo, tmp_path / truth, tmp_path / predictions).metrics == plain.metrics
    monkeypatch.setattr(inputs, "objects_spans", lambda path: objects.objects_spans(path, 9001))
    assert len(inputs.objects_spans(paths["predictions"])) > 15
    assert run_plainly(Waymo, *paths.values(), shards=1).records.equals(plain.records)


def test_the_evaluator_equals_the_run(plain):
    evaluator = highbeam.WaymoEvaluator()
    for frame in frames():
        truth, found = (
            {**side, "labels": side["types"] - 1, "sample": 0 * side["types"]} for side in frame
        )
        del truth["types"], found["types"]
        evaluator.update(found, truth)
    assert evaluator.compute() == plain.metrics
    with pytest.raises(highbeam.InputError, match="row 0"):
        evaluator.update(found | {"boxes": found["boxes"] * np.nan}, truth)


@pytest.mark.parametrize(
    "damage",
    [lambda good: good[:-7], lambda _: b'{"results": {}}', lambda _: b"\x80\x04\x95pickled"],
)
def test_a_file_that_does_not_parse_is_refused(score, damage):
    good = encode_frame("a", 1, [CAR] * 3, [1] * 3, points=9)
    with pytest.raises(highbeam.InputError, match=r"p\.bin is cut short, damaged, or no Waymo"):
        score(good, damage(good))


@pytest.mark.parametrize(
    ("frame", "check", "blocks"),
    [
        ({"timestamp_micros": 2}, "no_common_sample", True),
        ({"boxes": [[np.nan, *CAR[1:]]]}, "not_finite", True),
        ({"boxes": [[*CAR[:2], np.inf, 4, 2, np.inf, 0]]}, "unbounded_box", False),
        ({"boxes": [[*CAR[:3], -4, 2, 2, 0]]}, "size_not_positive", False),
        ({"types": [7]}, "unknown_class", False),
        ({"scores": 1.5}, "score_out_of_range", False),
        ({"scores": np.nan}, "score_out_of_range", False),
    ],
)
def test_bad_predictions(score, frame, check, blocks):
    good = {"context_name": "a", "timestamp_micros": 1, "boxes": [CAR], "types": [1]}
    run = score(encode_frame(**good, points=9), encode_frame(**good | frame))
    assert (run.failed.keys() - {"class_without_predictions"}, run.blocked) == ({check}, blocks)


def test_no_predictions_score_zero(score):
    run = score(encode_frame("a", 1, [CAR], [1], points=9), b"", missing_samples="empty")
    assert set(run.metrics.values()) == {0}


@pytest.mark.parametrize(
    ("check", "change"),
    [
        ("wrong_frame", lambda boxes: boxes + np.array([900, 400, 0, 0, 0, 0, 0])),
        ("wrong_frame", lambda boxes: boxes * [1, -1, 1, 1, 1, 1, -1]),
        ("yaw_mirrored_in_ego_frame", lambda boxes: boxes * [1, 1, 1, 1, 1, 1, -1]),
        ("width_length_swapped", lambda boxes: boxes[:, [0, 1, 2, 4, 3, 5, 6]]),
        ("origin_differs", lambda boxes: boxes * [1, 1, 0, 1, 1, 1, 1]),
    ],
)
def test_silent_mistakes_are_named(score, check, change):
    truth = b"".join(encode_frame("a", n, **frame.truth) for n, frame in enumerate(frames()))
    wrong = (f.predictions | {"boxes": change(f.predictions["boxes"])} for f in frames())
    assert list(
        score(truth, b"".join(encode_frame("a", n, **f) for n, f in enumerate(wrong))).failed
    ) == [check]


def test_a_box_that_overflowed_is_a_false_positive_in_the_last_range(score):
    truth = encode_frame("a", 1, [CAR, [60, *CAR[1:]]], [1, 1], points=9)

    def with_a_first_box(box):
        boxes = [box, CAR, [60, *CAR[1:]]]
        return score(truth, encode_frame("a", 1, boxes, [1] * 3, scores=[0.9, 0.5, 0.5])).metrics

    metrics = with_a_first_box([*CAR[:2], np.inf, 4, 2, np.inf, 0])
    assert metrics == with_a_first_box([900, *CAR[1:]])
    assert metrics["ap_l2_vehicle_50m_up"] == pytest.approx(0.5)


def test_a_camera_on_one_side_is_named(score):
    # Field 6 of the one object, whose length is the message's second byte.
    plain = encode_frame("a", 1, [CAR], [1], points=9)
    with_camera = bytes([plain[0], plain[1] + 2]) + plain[2:] + b"\x30\x01"
    for run in (score(plain, with_camera), score(with_camera, plain)):
        assert (list(run.failed), run.blocked) == (["camera_name"], True)
    assert not score(with_camera, with_camera).blocked


def test_false_positives_on_labels_without_points_are_explained(score):
    truth = encode_frame("a", 1, [CAR, [20, *CAR[1:]]], [1, 1], points=[9, 0])
    run = score(truth, truth)
    assert run.failed == {"labels_without_points": "sample a/1, vehicle"}
    assert run.metrics["ap_l2_vehicle"] == pytest.approx(0.5)
    assert not score(truth, encode_frame("a", 1, [CAR, [30, *CAR[1:]]], [1, 1])).failed


def test_scores_in_percent_are_a_mistake(score):
    cars = [[10.0 * n, *CAR[1:]] for n in range(10)]
    truth = encode_frame("a", 1, cars, [1] * 10, points=9)
    run = score(truth, encode_frame("a", 1, cars, [1] * 10, scores=90))
    assert run.findings["scores_not_fractions"].check.severity == "mistake"


@pytest.mark.parametrize(
    ("cells", "failed"), [(",", ["no_point_count"]), ("-1,", ["negative_point_count"]), (",2", [])]
)
def test_a_label_needs_a_count_of_points_or_a_difficulty(tmp_path, cells, failed):
    header, box = "sample,class,x,y,z,length,width,height,yaw", "a/1,vehicle,{},0,0,4,2,1.5,0"
    truth, found = tmp_path / "truth.csv", tmp_path / "found.csv"
    truth.write_text(f"{header},points,difficulty\n{box.format(9)},9,\n{box.format(20)},{cells}\n")
    found.write_text(f"{header},score\n{box.format(9)},0.3\n")
    assert list(run_plainly(Waymo, truth, found).failed) == failed

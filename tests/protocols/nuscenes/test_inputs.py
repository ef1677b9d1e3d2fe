import gzip
import json
import random
import shutil
from math import atan2, cos, inf, nan, pi, sin
from pathlib import Path

import polars as pl
import pytest

from highbeam.detection.headings import yaw
from highbeam.protocols.nuscenes.reading.inputs import load_truth
from highbeam.schemas.errors import InputError
from highbeam.schemas.planning import resolve
from tests.nuscenes_cases import read_files, rewritten, score_files


def first(results):
    return next(iter(results.values()))


def each_box(change):
    return lambda results: [change(box) for boxes in results.values() for box in boxes]


@pytest.fixture
def failures(synthetic, tmp_path):
    def read(change, **settings):
        path = rewritten(synthetic.baseline, tmp_path / "p.json", change)
        return read_files(synthetic.truth, path, tmp_path, **settings)[1]

    return read


@pytest.fixture(scope="module")
def clean(synthetic, tmp_path_factory):
    return score_files(synthetic.truth, synthetic.baseline, tmp_path_factory.mktemp("s")).metrics


@pytest.mark.parametrize(
    ("fields", "check", "shown"),
    [
        ({"size": [1, 0, 1]}, "size_not_positive", "[1.0, 0.0, 1.0]"),
        ({"translation": [nan, 0, 0]}, "not_finite", "NaN"),
        ({"translation": [None, 0, 0]}, "not_finite", "NaN"),
        ({"size": [1, inf, 1]}, "not_finite", "inf"),
        ({"rotation": [1, 0, -inf, 0]}, "not_finite", "-inf"),
        ({"velocity": [inf, 0]}, "not_finite", "inf"),
        ({"rotation": [0, 0, 0, 0]}, "zero_quaternion", ""),
        ({"detection_score": -0.5}, "bad_score", "-0.5"),
        ({"detection_score": nan}, "bad_score", "NaN"),
        ({"detection_score": None}, "malformed_box", "detection_score"),
        ({"detection_score": "high"}, "malformed_box", "detection_score"),
        ({"rotation": [0.3]}, "malformed_box", "rotation"),
        ({"detection_name": "Car"}, "unknown_class", "'Car'"),
        ({"detection_name": "NaN"}, "unknown_class", "'NaN'"),
        ({"attribute_name": "flying"}, "unknown_attribute", "'flying'"),
        ({"sample_token": "other"}, "wrong_sample_token", "'other'"),
    ],
)
def test_a_bad_box_blocks_and_is_named(failures, fields, check, shown):
    failed = failures(lambda results: first(results)[3].update(fields))
    assert list(failed) == [check]
    assert failed[check].blocks
    (example,) = failed[check].examples
    assert "p.json: sample " in example
    assert ", box 3" in example
    assert shown in example


@pytest.mark.parametrize(
    ("change", "check"),
    [
        (each_box(lambda box: box.pop("velocity")), "no_velocity"),
        (each_box(lambda box: box.pop("attribute_name")), "no_attribute"),
        (each_box(lambda box: box.update(velocity=[nan, nan])), "nan_velocity"),
        (lambda results: results.update(other=[{"not": "read"}]), "extra_samples"),
    ],
)
def test_what_can_still_be_scored_only_warns(failures, change, check):
    failed = failures(change)
    assert list(failed) == [check]
    assert not failed[check].blocks


def test_too_many_boxes_block_unless_they_are_trimmed(failures):
    def crowd(results):
        first(results).extend(first(results) * 8)

    assert failures(crowd)["too_many_boxes"].blocks
    assert not failures(crowd, excess_boxes="trim")["too_many_boxes"].blocks


def test_a_missing_sample_blocks_or_is_empty_or_is_skipped(synthetic, tmp_path):
    path = rewritten(synthetic.baseline, tmp_path / "p.json", lambda results: results.popitem())
    assert read_files(synthetic.truth, path, tmp_path)[1]["missing_samples"].blocks
    for policy, samples in (("empty", 20), ("skip", 19)):
        read, _ = read_files(synthetic.truth, path, tmp_path, missing_samples=policy)
        assert read.samples.height == samples


def test_a_repeated_sample_key_blocks(synthetic, tmp_path):
    text = Path(synthetic.baseline).read_text()
    token = next(iter(json.loads(text)["results"]))
    (path := tmp_path / "p.json").write_text(f'{text[:-2]},"{token}":[]}}}}')
    assert token in read_files(synthetic.truth, path, tmp_path)[1]["repeated_sample"].examples[0]


def turned(change):
    def turn(box):
        w, _, _, z = box["rotation"]
        angle = change(2 * atan2(z, w))
        box["rotation"] = [cos(angle / 2), 0, 0, sin(angle / 2)]

    return each_box(turn)


def to_ego_frame(results):
    for boxes in results.values():
        x, y, _ = boxes[0]["translation"]
        for box in boxes:
            box["translation"] = [box["translation"][0] - x, box["translation"][1] - y, 0]


MISTAKES = {
    "wrong_frame": to_ego_frame,
    "width_length_swapped": each_box(lambda b: b.update(size=[b["size"][n] for n in (1, 0, 2)])),
    "yaw_off_by_90_degrees": turned(lambda angle: angle + pi / 2),
    "yaw_off_by_180_degrees": turned(lambda angle: angle + pi),
    "yaw_mirrored_in_global_frame": turned(lambda angle: -angle),
    "yaw_mirrored_and_turned_in_global_frame": turned(lambda angle: -angle - pi / 2),
    "quaternion_order": each_box(lambda b: b["rotation"].append(b["rotation"].pop(0))),
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_silent_mistake_in_a_real_submission_is_recognised(data, tmp_path, mistake):
    folder = data / "nuscenes"
    path = rewritten(folder / "fastbev/results_nusc.json", tmp_path / "p.json", MISTAKES[mistake])
    failed = read_files(folder / "mini_val", path, tmp_path)[1]
    assert failed.keys() - {"out_of_range"} == {mistake}
    assert not failed[mistake].blocks


@pytest.mark.parametrize("model", ["pointpillars", "fastbev"])
def test_no_mistake_is_suspected_of_the_real_submissions(data, tmp_path, model):
    folder = data / "nuscenes"
    failed = read_files(folder / "mini_val", folder / model / "results_nusc.json", tmp_path)[1]
    # This PointPillars saved no score below 0.6, and so no cycle.
    warnings = ["class_without_predictions", "scores_cut_off"] * (model == "pointpillars")
    assert sorted(failed) == warnings


def test_layout_and_numbers_as_text_change_nothing(synthetic, clean, tmp_path):
    document = json.loads(Path(synthetic.baseline).read_text())
    for boxes in document["results"].values():
        for number, box in enumerate(boxes):
            fields = box | {
                "detection_score": repr(box["detection_score"]),
                "more": {"a": ["NaN]"]},
            }
            boxes[number] = dict(random.Random(number).sample(list(fields.items()), len(fields)))
    text = json.dumps(dict(reversed(document.items())), indent="\t").replace("\n", "\r\n")
    (path := tmp_path / "é [1].json.gz").write_bytes(gzip.compress(text.encode("utf-8-sig")))
    assert score_files(synthetic.truth, path, tmp_path).metrics == clean


@pytest.fixture(scope="module")
def flat(synthetic, tmp_path_factory):
    """The synthetic truth and baseline as flat tables."""
    scratch = str(tmp_path_factory.mktemp("flat"))
    truth = resolve(load_truth(synthetic.truth, None, scratch, scratch))
    labels = truth.labels.read(truth.samples["stored_index"])
    about = truth.samples.select("sample", "ego_x", "ego_y", "scene")
    vectors = {"translation": "x y z", "size": "width length height"}
    vectors |= {"rotation": "qw qx qy qz", "velocity": "vx vy"}
    results = json.loads(Path(synthetic.baseline).read_text())["results"]
    boxes = pl.DataFrame([box for boxes in results.values() for box in boxes])
    return labels.hstack(about[labels["sample_index"]]).drop("sample_index", "row"), boxes.select(
        pl.exclude(vectors),
        *(
            pl.col(vector).list.get(index).alias(name)
            for vector, names in vectors.items()
            for index, name in enumerate(names.split())
        ),
    )


@pytest.mark.parametrize("form", ["parquet", "csv", "ndjson"])
def test_flat_tables_equal_the_tables_and_the_submission(flat, clean, tmp_path, form):
    paths = [tmp_path / f"{side}.{form.replace('ndjson', 'jsonl')}" for side in "tp"]
    for table, path in zip(flat, paths, strict=True):
        getattr(table, f"write_{form}")(path)
    assert score_files(*paths, tmp_path).metrics == clean


def test_the_ego_frame_and_yaw_give_the_same_figures(flat, clean, tmp_path):
    labels, boxes = flat
    egos = labels.select("ego_x", "ego_y", sample_token="sample").unique()
    boxes = boxes.join(egos, on="sample_token", maintain_order="left").with_columns(yaw=yaw())
    for name, table in (("t", labels), ("p", boxes.drop("qw", "qx", "qy", "qz"))):
        moved = table.with_columns(pl.col("x") - pl.col("ego_x"), pl.col("y") - pl.col("ego_y"))
        moved.drop("ego_x", "ego_y").write_parquet(tmp_path / f"{name}.parquet")
    paths = tmp_path / "t.parquet", tmp_path / "p.parquet"
    assert score_files(*paths, tmp_path, frame="ego").metrics == pytest.approx(clean, abs=1e-9)
    assert read_files(*paths, tmp_path)[1]["no_ego_position"].blocks


HEADER = "sample,class,x,y,z,width,length,height,yaw,score\n"


def test_a_team_scores_its_own_classes_and_declares_empty_samples(tmp_path):
    (path := tmp_path / "t.csv").write_text(f"{HEADER}007,forklift,1,2,0,1,2,1,0,1\n7,,,,,,,,,\n")
    settings = {"frame": "ego", "class_range": {"forklift": 20}}
    assert read_files(path, path, tmp_path, **settings)[0].samples["sample"].to_list() == [
        "007",
        "7",
    ]
    assert score_files(path, path, tmp_path, **settings).metrics["map"] == pytest.approx(1)


def test_a_bad_row_of_a_table_is_named_by_its_line(tmp_path):
    (path := tmp_path / "t.csv").write_text(
        f"{HEADER}a,car,1,2,0,1,2,1,0,1\na,car,1,,0,1,2,1,0,1\n"
    )
    examples = read_files(path, path, tmp_path, frame="ego")[1]["not_finite"].examples
    assert [each.split(": centre")[0] for each in examples] == [f"{path}, line 3"] * 2


def test_a_table_without_a_heading_blocks(tmp_path):
    (path := tmp_path / "t.csv").write_text(f"{HEADER.replace('yaw', 'qw')}a,car,1,2,0,1,2,1,1,1\n")
    assert "no qx, qy, qz" in read_files(path, path, tmp_path)[1]["incomplete_columns"].examples[0]


def test_a_split_by_sample_keeps_velocities_from_the_samples_that_it_leaves_out(
    synthetic, tmp_path
):
    whole, _ = read_files(synthetic.truth, synthetic.baseline, tmp_path)
    (split := tmp_path / "split.txt").write_text(f"{whole.samples['sample'][2]}\r\n\r\nunknown\r\n")
    part, failed = read_files(synthetic.truth, synthetic.baseline, tmp_path, split)
    assert (part, failed["split_incomplete"].blocks) == (None, True)
    part, failed = read_files(
        synthetic.truth, synthetic.baseline, tmp_path, split, partial_split=True
    )
    assert part.labels["vx"].equals(whole.labels.filter(sample_index=2)["vx"])
    assert failed["split_incomplete"].examples == (f"{split}: unknown",)


def test_an_official_split_of_a_truth_without_scenes_blocks(tmp_path):
    (path := tmp_path / "t.csv").write_text(f"{HEADER}a,car,1,2,0,1,2,1,1,1\n")
    assert read_files(path, path, tmp_path, "val", frame="ego")[1]["split_not_applied"].blocks


def test_the_split_picks_among_several_versions(synthetic, tmp_path):
    for version in ("v1.0-a", "v1.0-b"):
        shutil.copytree(Path(synthetic.truth) / "v1.0-synthetic", tmp_path / version)
    (tmp_path / "v1.0-b" / "splits.json").write_text('{"one": ["synthetic-1"]}')
    assert read_files(tmp_path, synthetic.baseline, tmp_path, "one")[0].samples.height == 5
    with pytest.raises(InputError, match=r"v1\.0-a, v1\.0-b, and --split does not pick one"):
        read_files(tmp_path, synthetic.baseline, tmp_path)


@pytest.mark.parametrize(
    ("split", "message"), [("dmeo", "Did you mean 'demo'"), ("val", "no sample")]
)
def test_a_wrong_split_is_explained(synthetic, tmp_path, split, message):
    with pytest.raises(InputError, match=message):
        read_files(synthetic.truth, synthetic.baseline, tmp_path, split)


def test_another_data_set_in_these_tables_is_read_despite_its_dangling_links(data, tmp_path):
    root, scratch = str(data / "nuscenes/lyft_level5_one_sample"), str(tmp_path)
    truth = resolve(load_truth(root, None, scratch, scratch))
    labels = truth.labels.read(truth.samples["stored_index"])
    assert labels["category"].to_list() == ["car"] * 4
    assert labels["points"].null_count() == 4
    assert truth.findings[0].failed == 4

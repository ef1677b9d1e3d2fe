import json
import shutil
from pathlib import Path

import polars as pl
import pytest

import highbeam
from highbeam.detection.tags import tag_samples
from highbeam.formats.configuration import parse_assignments, read_settings
from highbeam.protocols.nuscenes.reading.inputs import load_truth
from highbeam.protocols.nuscenes.settings import NuScenesSettings
from highbeam.schemas.errors import InputError
from highbeam.schemas.planning import resolve
from tests.nuscenes_cases import read_files


@pytest.fixture
def read(tmp_path):
    def samples_and_labels(path, split=None):
        truth = resolve(load_truth(str(path), split, str(tmp_path), str(tmp_path / "store")))
        return truth.samples, truth.labels.read(truth.samples["stored_index"])

    return samples_and_labels


@pytest.fixture
def changed(synthetic, tmp_path):
    """The synthetic tables, where each one named has passed through its function."""

    def copy(**changes):
        folder = shutil.copytree(Path(synthetic.truth) / "v1.0-synthetic", tmp_path / "v1.0")
        for table, change in changes.items():
            path = folder / f"{table}.json"
            path.write_text(json.dumps(change(json.loads(path.read_text()))))
        return folder

    return copy


def test_null_for_empty_text_and_numbers_as_text_change_nothing(synthetic, changed, read):
    def exported(row):
        return row | {
            "prev": row["prev"] or None,
            "next": row["next"] or None,
            "size": list(map(repr, row["size"])),
            "num_lidar_pts": float(row["num_lidar_pts"]),
        }

    folder = changed(
        sample_annotation=lambda rows: list(map(exported, rows)),
        sample=lambda rows: [row | {"timestamp": str(row["timestamp"])} for row in rows],
    )
    assert all(map(pl.DataFrame.equals, read(folder), read(synthetic.truth)))


def test_what_only_slices_need_may_be_null(changed, read):
    samples, labels = read(
        changed(
            scene=lambda rows: [row | {"description": None, "log_token": None} for row in rows],
            sample_annotation=lambda rows: [row | {"visibility_token": None} for row in rows],
        )
    )
    assert samples["location"].to_list() == [None] * 20
    assert labels["visibility"].unique().to_list() == [None]


@pytest.mark.parametrize(
    ("table", "change", "message"),
    [
        ("sample_annotation", lambda rows: [], "has no annotation.*test split"),
        ("sample_annotation", lambda rows: [*rows, rows[0]], "lists the token .* more than once"),
        ("sample", lambda rows: [*rows, rows[0]], "lists the token .* more than once"),
        ("sample_annotation", lambda rows: [rows[0] | {"token": ""}], "has a row with an empty"),
        ("sample", lambda rows: rows[1:], "lacks the token .* which another table refers to"),
        ("sample", lambda rows: [rows[0] | {"timestamp": "nan"}], "has no finite timestamp"),
        ("scene", lambda rows: [rows[0] | {"name": "\ud800"}], "is not valid JSON.*surrogate"),
    ],
)
def test_a_table_that_cannot_be_scored_is_named(changed, read, table, change, message):
    with pytest.raises(InputError, match=rf"{table}\.json {message}"):
        read(changed(**{table: change}))


@pytest.mark.parametrize("x", [None, float("nan"), "nan", "inf"])
def test_an_ego_position_that_is_not_finite_blocks(synthetic, changed, tmp_path, x):
    folder = changed(ego_pose=lambda rows: [row | {"translation": [x, 0, 0]} for row in rows])
    assert read_files(folder, synthetic.baseline, tmp_path)[1]["no_ego_position"].blocks


@pytest.mark.parametrize(("name", "text"), [("split.txt", "\r\n"), ("split.json", "[]")])
def test_an_empty_split_is_refused(synthetic, read, tmp_path, name, text):
    (path := tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=f"{name} is empty"):
        read(synthetic.truth, str(path))


def serialised(x, offset):
    return {
        "sample_token": "a",
        "detection_name": "car",
        "detection_score": -1.0,
        "translation": [x, 0, 0],
        "ego_translation": [offset, 0, 0],
        "size": [2, 4, 1],
        "rotation": [1, 0, 0, 0],
    }


@pytest.mark.parametrize(
    ("offsets", "blocks"), [((5, 15), False), ((0, 0), True), ((5, 16), True)], ids=str
)
def test_serialised_boxes_must_agree_on_the_ego_position(tmp_path, offsets, blocks):
    boxes = list(map(serialised, (105, 115), offsets))
    (truth := tmp_path / "t.json").write_text(json.dumps({"a": boxes}))
    (predictions := tmp_path / "p.json").write_text('{"results": {"a": []}}')
    batch, failed = read_files(truth, predictions, tmp_path)
    assert ("no_ego_position" in failed) == blocks
    assert blocks or batch.samples["ego_x"].to_list() == [100]


def test_serialised_boxes_without_a_sample_are_refused(read, tmp_path):
    (path := tmp_path / "t.json").write_text("{}")
    with pytest.raises(InputError, match=r"t\.json has no samples"):
        read(path)


def test_a_class_may_be_named_by_a_number():
    overrides = parse_assignments(["class_range={0: 30}", "category_map={car: 0}"])
    settings = read_settings(NuScenesSettings, None, overrides)
    assert (settings.classes, settings.category_map) == (["0"], {"car": "0"})


@pytest.fixture
def tagged(tmp_path):
    def tag(text):
        (path := tmp_path / "tags.csv").write_text(text)
        return tag_samples(pl.DataFrame({"sample": ["007", "7"]}), str(path), (), ())[0]

    return tag


def test_tags_are_read_as_pandas_and_spreadsheets_write_them(tagged):
    tags = tagged(",Sample,Night,works,lanes\n0,007,1,Yes,1\n1,7,0,NO,0\n2,,,,\n")
    assert tags.to_dict(as_series=False) == {
        "sample": ["007", "7"],
        "night": [True, False],
        "works": [True, False],
        "lanes": ["1", "0"],
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sample,road\n007,urban\n,highway\n", "row without a sample: highway"),
        ("sample,road\n7,urban\n7,highway\n", "tags the sample 7 twice"),
        ("sample,a*b\n7,urban\n", r"'a\*b' is taken, or holds"),
    ],
)
def test_unusable_tags_are_refused(tagged, text, message):
    with pytest.raises(InputError, match=message):
        tagged(text)


def renamed(**channels):
    def rename(row):
        channel = channels.get(row["channel"], row["channel"])
        return row | {"channel": channel, "modality": channel.partition("_")[0].lower()}

    return lambda rows: list(map(rename, rows))


def test_the_only_lidar_gives_the_ego_position_whatever_its_name(synthetic, changed, read):
    folder = changed(sensor=renamed(LIDAR_TOP="LIDAR_CONCAT"))
    assert read(folder)[0].equals(read(synthetic.truth)[0])


def test_several_lidars_need_a_choice(synthetic, changed, read, tmp_path):
    folder = str(changed(sensor=renamed(LIDAR_TOP="LIDAR_LEFT", CAM_FRONT="LIDAR_RIGHT")))
    with pytest.raises(InputError, match=r"ego_channel=NAME, from: LIDAR_LEFT, LIDAR_RIGHT\."):
        read(folder)
    with pytest.raises(InputError, match="Did you mean 'LIDAR_LEFT'"):
        read_files(folder, synthetic.baseline, tmp_path, ego_channel="LIDAR_LETF")

    settings = {"ego_channel": "LIDAR_LEFT"}
    prepared = highbeam.prepare("nuscenes", truth=folder, output=tmp_path / "p", settings=settings)
    assert read(prepared)[0].equals(read(synthetic.truth)[0])
    with pytest.raises(InputError, match="set it when you prepare"):
        read_files(prepared, synthetic.baseline, tmp_path, **settings)

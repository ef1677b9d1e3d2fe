"""The forms of the paths and the truth, and what is not whole."""

import gzip
import json
from math import nan

import polars as pl
import pytest

import highbeam
from highbeam.protocols.nuscenes_planning import NuScenesPlanning
from tests.plain_runs import run_plainly
from tests.planned_drives import (
    Drive,
    Thing,
    northwards,
    score,
    tables_of,
    true_paths,
    write_paths,
    write_truth,
)

DRIVE = Drive(northwards(samples=9), [Thing(3, 8, frames=range(9))])
PATHS = {
    sample: (path + n / 2).tolist() for n, (sample, path) in enumerate(true_paths(DRIVE).items())
}
ROWS = pl.DataFrame(
    [(sample, step, *at) for sample, path in PATHS.items() for step, at in enumerate(path, 1)],
    ["sample", "step", "x", "y"],
    orient="row",
)


@pytest.fixture
def run(tmp_path):
    return lambda paths=PATHS, **options: score(tmp_path, tables_of(DRIVE), paths, **options)


def test_tables_in_any_order_and_compressed_json_score_as_plain_json(run, tmp_path):
    shuffled = ROWS.sample(fraction=1, shuffle=True, seed=0)
    shuffled.write_parquet(tmp_path / "p.parquet")
    shuffled.rename({"sample": "Sample_Token"}).write_csv(tmp_path / "p.csv")
    (tmp_path / "p.json.gz").write_bytes(gzip.compress(json.dumps(PATHS).encode("utf-8-sig")))
    expected = run().metrics
    assert expected["sparsedrive/collision_avg"] > 0
    for name in ("p.parquet", "p.csv", "p.json.gz"):
        assert run(tmp_path / name).metrics == expected


@pytest.mark.parametrize(
    ("path", "check", "example"),
    [
        ([[0, 0], *PATHS["s-0"]], "malformed_path", "length <= 6"),
        (PATHS["s-0"][:5], "malformed_path", "length >= 6"),
        ([[0, 1, 2]] * 6, "malformed_path", "length 2"),
        (None, "malformed_path", "s-1 is None"),
        ([[0, nan]] * 6, "not_finite", "sample s-1, step 1: x is 0.0, and y NaN"),
        ([[1e300, 0]] * 6, "not_finite", "sample s-1, step 1"),
    ],
)
def test_a_path_that_is_not_six_finite_positions_blocks(run, path, check, example):
    blocked = run(PATHS | {"s-1": path})
    assert blocked.blocked
    assert example in blocked.failed[check]


def test_a_sample_given_twice_blocks(run, tmp_path):
    (path := tmp_path / "twice.json").write_text(json.dumps(PATHS).replace('"s-8"', '"s-0"'))
    assert "sample s-0" in run(path).failed["repeated_sample"]


@pytest.mark.parametrize(
    ("rows", "check", "example"),
    [
        (ROWS.with_columns(pl.col("step") - 1), "wrong_steps", "[0, 1, 2, 3, 4, 5]"),
        (ROWS[:-1], "wrong_steps", "s-8 has the steps [1, 2, 3, 4, 5]"),
        (pl.concat([ROWS, ROWS[0]]), "wrong_steps", "[1, 1, 2,"),
        (ROWS.with_columns(pl.col("step").replace(6, None)), "wrong_steps", "sample s-0"),
        (ROWS.with_columns(pl.col("x").shift(1)), "not_finite", "line 2: x is empty"),
        (ROWS.drop("step"), "missing_columns", "no column 'step'"),
        (ROWS.clear(), "missing_samples", "s-0 is missing"),
    ],
)
def test_a_table_that_is_not_whole_blocks(run, tmp_path, rows, check, example):
    rows.write_csv(tmp_path / "p.csv")
    blocked = run(tmp_path / "p.csv")
    assert blocked.blocked
    assert example in blocked.failed[check]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("p.json", json.dumps(PATHS)[:-9], "not valid JSON"),
        ("p.json", "[[0, 1]]", "must be an object"),
        ("p.pkl", "", "highbeam_bridge.planning"),
    ],
)
def test_a_file_of_another_kind_is_refused(run, tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(highbeam.InputError, match=message):
        run(tmp_path / name)


def test_a_missing_sample_blocks_or_makes_the_run_partial(run):
    rest = {sample: path for sample, path in PATHS.items() if sample != "s-1"}
    assert run(rest).blocked
    skipped = run(rest, missing_samples="skip")
    assert skipped.partial
    assert skipped.metrics["vad/l2_avg"] == pytest.approx((0 + 2**0.5) / 2)
    with pytest.raises(highbeam.InputError, match="'block' or 'skip'"):
        run(rest, missing_samples="empty")


def test_only_uniad_needs_the_last_six_samples_of_a_scene(run):
    first_three = dict(list(PATHS.items())[:3])
    assert (
        "protocols=[vad,sparsedrive]" in run(first_three).findings["missing_samples"].check.remedy
    )
    of_vad = {name: value for name, value in run().metrics.items() if name.startswith("vad/")}
    for paths in (first_three, PATHS):
        narrowed = run(paths, protocols="vad")
        assert (narrowed.metrics, narrowed.partial, narrowed.failed) == (of_vad, False, {})


@pytest.mark.parametrize("unusable", [[[nan, nan]] * 6, [[0, 1]]])
def test_a_path_that_is_not_scored_need_not_be_sound(run, tmp_path, unusable):
    expected, paths = run(protocols="vad").metrics, PATHS | {"s-8": unusable, "other": unusable}
    rows = [(s, step, *at) for s, path in paths.items() for step, at in enumerate(path, 1)]
    pl.DataFrame(rows, ROWS.schema, orient="row").write_csv(tmp_path / "p.csv")
    for form in (paths, tmp_path / "p.csv"):
        assert run(form, protocols="vad").metrics == expected
        assert run(form).blocked


def test_runs_of_other_protocols_are_official_and_not_comparable(tmp_path):
    inputs = {
        "truth": write_truth(tmp_path, tables_of(DRIVE)),
        "predictions": write_paths(tmp_path / "paths.json", PATHS),
    }
    for name in ("vad", "uniad"):
        settings = {"protocols": name}
        assert not NuScenesPlanning.Settings(**settings).departures()
        highbeam.evaluate("nuscenes-planning", **inputs, settings=settings, output=tmp_path / name)
    with pytest.raises(highbeam.InputError, match="settings differ: protocols"):
        highbeam.compare(tmp_path / "vad", tmp_path / "uniad", output=tmp_path / "c")


@pytest.mark.parametrize(
    ("table", "change", "blind", "seeing"),
    [
        ("category", {"name": "car"}, "uniad, vad", "sparsedrive"),
        ("sample_annotation", {"num_lidar_pts": 0}, "vad, sparsedrive", "uniad"),
    ],
)
def test_a_protocol_that_sees_no_obstacle_is_a_mistake(tmp_path, table, change, blind, seeing):
    tables = tables_of(DRIVE)
    tables[table] = [row | change for row in tables[table]]
    assert score(tmp_path, tables, PATHS).failed["no_obstacles"].endswith(f"none for {blind}")
    assert not score(tmp_path, tables, PATHS, protocols=seeing).failed


def test_one_renamed_category_is_a_mistake(tmp_path):
    tables = tables_of(DRIVE)
    tables["category"][0] |= {"name": "lorry"}
    assert score(tmp_path, tables, PATHS).failed["foreign_category"].endswith("lorry")


@pytest.mark.parametrize("shards", [1, 2])
def test_a_scene_without_annotations_is_a_mistake(tmp_path, shards):
    tables = tables_of(DRIVE, bare := Drive(northwards(), name="bare"))
    tables["sample_annotation"].pop()
    run = score(tmp_path, tables, PATHS | true_paths(bare), shards=shards)
    assert list(run.failed) == ["unlabelled_scene"]
    assert run.failed["unlabelled_scene"].endswith(": bare")


def test_another_rate_is_a_mistake_and_one_long_gap_is_not(tmp_path):
    tables = tables_of(DRIVE)
    tables["sample"][-1]["timestamp"] += 1_000_000
    assert not score(tmp_path, tables, PATHS).failed
    for row in tables["sample"]:
        row["timestamp"] //= 5
    assert "are 0.1 s apart" in score(tmp_path, tables, PATHS).failed["sample_rate"]


def test_a_split_by_sample_still_has_each_sample_s_future(run, tmp_path):
    (split := tmp_path / "split.txt").write_text("s-2\n")
    expected, truth = run().records.filter(sample="s-2"), tmp_path / "truth"
    assert expected["collides"].any()
    highbeam.prepare("nuscenes", truth=truth, output=tmp_path / "all")
    highbeam.prepare("nuscenes-planning", truth=truth, split=split, output=tmp_path / "part")
    for form, chosen in ((truth, split), (tmp_path / "all", split), (tmp_path / "part", None)):
        assert run_plainly(NuScenesPlanning, form, tmp_path / "paths.json", chosen).records.equals(
            expected
        )


@pytest.mark.parametrize(
    ("table", "row", "change", "check"),
    [
        ("sample", 8, {"next": "s-9"}, "broken_scene"),
        ("sample", 3, {"next": ""}, "broken_scene"),
        ("sample_data", 8, {"is_key_frame": False}, "no_pose"),
        ("ego_pose", 4, {"rotation": [0, 0, 0, 0]}, "no_pose"),
        ("ego_pose", 4, {"translation": [0, 0, nan]}, "no_pose"),
        ("calibrated_sensor", 0, {"translation": []}, "no_pose"),
        ("sample_annotation", 4, {"size": [1, nan, 1]}, "bad_label"),
        ("sample_annotation", 4, {"num_lidar_pts": -1}, "no_point_count"),
        ("sample_annotation", 4, {"next": "gone"}, "broken_track"),
    ],
)
def test_a_truth_that_could_hide_a_collision_blocks(tmp_path, table, row, change, check):
    tables = tables_of(DRIVE)
    tables[table][row] |= change
    blocked = score(tmp_path, tables, PATHS)
    assert (blocked.blocked, list(blocked.failed)) == (True, [check])


def test_uniad_needs_no_points_and_takes_a_broken_track_for_lost_labels(tmp_path):
    tables = tables_of(DRIVE)
    tables["sample_annotation"][4] |= {"num_lidar_pts": None, "next": "gone"}
    run = score(tmp_path, tables, PATHS, protocols=["uniad"])
    assert (run.blocked, list(run.failed)) == (False, ["broken_track"])
    assert run.findings["broken_track"].check.severity == "mistake"


def test_truth_without_poses_is_refused_with_the_remedy(tmp_path):
    paths, old = write_paths(tmp_path / "paths.json", PATHS), tmp_path / "old"
    highbeam.prepare("nuscenes", truth=write_truth(tmp_path, tables_of(DRIVE)), output=old)
    (old / "frames.parquet").unlink()
    with pytest.raises(highbeam.InputError, match="Prepare it again"):
        run_plainly(NuScenesPlanning, old, paths)
    with pytest.raises(highbeam.InputError, match="holds no nuScenes tables"):
        run_plainly(NuScenesPlanning, paths, paths)

"""`tracks` from files: its inputs, slices, pages, comparisons and nights."""

import json

import polars as pl
import pytest

import highbeam
from highbeam.plugin import InputError, check_contract
from highbeam.protocols.tracks import Tracks
from highbeam.tracking import slicing
from tests.tracking_files import awkward_tables, box, write_tables

STEADY = [box(frame, "a") for frame in range(10)]
OWN = [
    {"name": "missed", "where": "kind = 'label' AND NOT hit", "take": "count", "better": "lower"},
    {"name": "false", "where": "kind = 'prediction' AND NOT hit", "take": "per_sample"},
    {"name": "offset", "of": "ate", "take": "p90", "better": "lower"},
]


def evaluate(folder, labels, predictions, **settings):
    inputs, settings = (
        write_tables(folder, labels, predictions),
        {"timestamp_unit": "ms"} | settings,
    )
    return highbeam.evaluate("tracks", **inputs, settings=settings, output=folder / "run")


def in_slice(run, name):
    return dict(run.slices().filter(slice=name).select("metric", "value").rows())


def fleet(switching):
    """Ten scenes of two cars. In the first few the tracker changes the near car's id half way."""
    labels, predictions = [], []
    for scene in range(10):
        for frame in range(10):
            labels += [
                box(frame, name, x, scene=f"s{scene}") for name, x in (("near", 5), ("far", 25))
            ]
            near = 3 if scene < switching and frame >= 5 else 1
            predictions += [box(frame, n, x, scene=f"s{scene}") for n, x in ((near, 5), (2, 25))]
    return labels, predictions


def test_the_contract_holds(tmp_path):
    settings = {"timestamp_unit": "ms", "metrics": OWN}
    metrics = check_contract(Tracks, **awkward_tables(tmp_path, 1, "iou_3d"), settings=settings)
    assert 0 < metrics["HOTA"] < 1 < metrics["missed"]


def test_slices_do_not_depend_on_how_many_scenes_are_in_memory(tmp_path, monkeypatch):
    inputs = awkward_tables(tmp_path, 1, "iou_3d") | {
        "settings": {"metrics": OWN, "distance_bands": [1, 3]}
    }
    whole = highbeam.evaluate("tracks", **inputs, output=tmp_path / "whole")
    monkeypatch.setattr(slicing, "_ROWS_AT_ONCE", 7)
    cut = highbeam.evaluate("tracks", **inputs, shards=3, output=tmp_path / "cut")
    assert cut.metrics == whole.metrics
    assert cut.slices().equals(whole.slices())


def test_the_order_of_the_rows_is_not_that_of_time(tmp_path):
    predictions = [box(frame, 1 + (frame >= 10)) for frame in range(20)]
    run = evaluate(tmp_path, [box(n * 7 % 20, "a") for n in range(20)], predictions[::-1])
    assert run.metrics["IDSW"] == 1


def test_scores_may_be_empty_unless_min_score_needs_them(tmp_path):
    coasting = [each | {"score": None if n % 3 else 0.9} for n, each in enumerate(STEADY)]
    assert evaluate(tmp_path, STEADY, coasting).metrics["HOTA"] == 1


def test_min_score_drops_predictions_first_and_needs_scores(tmp_path):
    scored = [row | {"score": 0.5} for row in STEADY] + [box(0, "a", x=30, score=0.4)]
    assert evaluate(tmp_path / "scored", STEADY, scored, min_score=0.5).metrics["HOTA"] == 1
    with pytest.raises((InputError, highbeam.QualityError), match="score"):
        evaluate(tmp_path / "plain", STEADY, STEADY, min_score=0.5)


def test_a_prediction_on_an_ignored_label_is_not_false(tmp_path):
    labels, predictions = [*STEADY, box(0, "b", x=30, ignore=True)], [*STEADY, box(0, 2, x=30)]
    assert evaluate(tmp_path, labels, predictions).metrics["HOTA"] == 1


def test_the_settings_of_box_tables_hold(tmp_path):
    labels = [*STEADY, box(0, "b", x=60), box(0, "c", y=9, kind="cone")]
    predictions = [row | {"class": "Vehicle"} for row in STEADY]
    settings = {"category_map": {"vehicle": "car", "cone": None}, "class_range": {"car": 50}}
    run = evaluate(tmp_path, labels, predictions, **settings)
    assert run.metrics["HOTA"] == 1
    assert "Labels left out" in run.manifest.summary


def test_a_log_at_its_own_rate_in_the_vehicles_frame_is_paired_by_time(tmp_path):
    """The vehicle drives at 10 m/s behind a car. Labels are at 2 Hz, and predictions at 10 Hz."""
    labels = [box(frame, "a", x=20 + frame) for frame in range(0, 40, 5)]
    predictions = [box(n, 1 + (n > 20), x=20) for n in range(8, 40)] + [box(10, 9, x=30, y=20)]
    empty = pl.DataFrame({"scene": "a", "timestamp": [0, 500]})
    tables = {
        "truth": pl.DataFrame(labels).drop("sample"),
        "predictions": pl.concat([empty, pl.DataFrame(predictions).drop("sample")], how="diagonal"),
        "poses": pl.DataFrame(box(n, 0, x=n) for n in range(41))[
            "scene", "timestamp", *"xyz", "yaw"
        ],
        "ignore_zones": pl.DataFrame({"x": 40, "y": 20, "length": 9, "width": 9, "yaw": 0}),
    }
    paths = {name: str(tmp_path / f"{name}.parquet") for name in tables}
    for name, table in tables.items():
        table.rename({"track": "object_id"}, strict=False).write_parquet(paths[name])
    inputs = {role: paths.pop(role) for role in ("truth", "predictions")}
    settings = {
        "columns": {"track": "object_id"},
        "timestamp_unit": "ms",
        "prediction_frame": "ego",
    }
    run = highbeam.evaluate("tracks", **inputs, settings=settings | paths, output=tmp_path / "run")
    expected = {"DetRe": 0.75, "DetPr": 1, "IDSW": 1, "first_found_s": 1}
    assert {name: run.metrics[name] for name in expected} == pytest.approx(expected)
    assert in_slice(run, "distance=20-30")["IDSW"] == 1
    assert "Frames paired by time" in run.manifest.summary


def test_without_a_unit_there_are_no_seconds(tmp_path):
    run = evaluate(tmp_path, STEADY, STEADY[2:], timestamp_unit=None)
    assert (run.metrics["MOTA"], run.metrics["first_found_s"]) == (0.8, None)
    assert "time_unknown" in {check.name for check in run.checks() if not check.passed}


@pytest.mark.parametrize(
    ("labels", "predictions", "message"),
    [
        (STEADY, [*STEADY, box(3, "a", x=30)], "the id of another box"),
        ([*STEADY, box(3, "", x=30)], STEADY, "have no track"),
        ([box(n, n) for n in range(100)], [box(n, 1) for n in range(100)], "name each box"),
        (
            [box(n, "a", yaw=n / 20) for n in range(40)],
            [box(n, 1, yaw=n / 20 * 57.29578) for n in range(40)],
            "degrees",
        ),
    ],
)
def test_inputs_that_would_give_a_wrong_figure_block(tmp_path, labels, predictions, message):
    with pytest.raises(highbeam.QualityError, match=message):
        evaluate(tmp_path, labels, predictions)


def test_half_a_file_and_a_truth_without_scenes_block(tmp_path):
    inputs = write_tables(tmp_path, *fleet(0))
    pl.read_csv(inputs["predictions"]).head(100).write_csv(inputs["predictions"])
    with pytest.raises(highbeam.QualityError, match="scene s5 are missing"):
        highbeam.evaluate("tracks", **inputs, output=tmp_path / "run")
    pl.read_csv(inputs["truth"]).drop("scene").write_csv(inputs["truth"])
    with pytest.raises((InputError, highbeam.QualityError), match="scene"):
        highbeam.evaluate("tracks", **inputs, output=tmp_path / "run")


def test_a_slice_has_its_share_of_whole_tracks_and_its_own_clock(tmp_path):
    """A car comes from 19 m to 10 m and on into the corridor, where it is missed and renamed."""
    labels = [box(frame, "a", x=19 - frame) for frame in range(16)]
    predictions = [box(n, 1 if n < 10 else 2, x=19 - n) for n in range(16) if n not in (10, 11)]
    corridor = {"name": "corridor", "where": "forward_m < 10 AND abs(left_m) < 2"}
    figures = in_slice(evaluate(tmp_path, labels, predictions, slices=[corridor]), "corridor")
    expected = {"DetA": 4 / 6, "AssA": 4 / 16, "IDSW": 1, "first_found_s": 0.2, "IDF1": 0}
    assert {name: figures[name] for name in expected} == pytest.approx(expected)


def test_a_match_is_not_split_by_the_edge_of_a_band(tmp_path):
    labels, predictions = ([box(n, 1, x=x) for n in range(10)] for x in (9.99, 10.01))
    assert in_slice(evaluate(tmp_path, labels, predictions), "distance=0-10")["MOTA"] == 1


@pytest.mark.parametrize("rule", [{"by": "occluded"}, {"name": "occluded", "where": "vx > 1"}])
def test_a_slice_by_what_predictions_lack_has_no_figure_that_needs_false_ones(tmp_path, rule):
    labels = [box(n, "a", occluded=n < 4, vx=2.0 * (n < 4), vy=0.0) for n in range(10)]
    run = evaluate(tmp_path, labels, [*STEADY[1:], box(0, 9, x=30)], slices=[rule], metrics=OWN)
    figures = in_slice(run, "occluded")
    assert (figures["DetRe"], figures["missed"], figures["false"]) == (0.75, 1, None)
    assert not {"HOTA", "DetA", "DetPr", "MOTA", "IDF1"} & figures.keys()
    assert run.metrics["false"] == 0.1


def test_a_slice_by_a_column_of_the_predictions_has_their_precision_alone(tmp_path):
    predictions = [
        box(n, 1, x=30 if n == 1 else 5, sensor=["lidar", "radar"][n % 2]) for n in range(10)
    ]
    run = evaluate(tmp_path, STEADY, predictions, slices=[{"by": "sensor"}])
    assert in_slice(run, "sensor=radar") == pytest.approx({"DetPr": 0.8, "DetPr/car": 0.8})


def test_a_tag_slices_the_frames_within_a_scene(tmp_path):
    (tags := tmp_path / "tags.csv").write_text(
        "sample,night\n" + "".join(f"a-{n},{n > 5}\n" for n in range(10))
    )
    run = evaluate(tmp_path, STEADY, STEADY[:8], sample_tags=str(tags))
    assert (in_slice(run, "night")["DetRe"], in_slice(run, "day")["DetRe"]) == (0.5, 1)


def test_no_slice_may_use_what_the_tracker_decides(tmp_path):
    with pytest.raises(InputError, match="which the model decides"):
        evaluate(tmp_path, STEADY, STEADY, slices=[{"name": "close", "where": "similarity > 0.9"}])


def test_a_slice_by_scene_equals_a_run_on_that_scene(tmp_path):
    labels, predictions = fleet(1)
    alone = evaluate(tmp_path / "alone", labels[:20], predictions[:20], metrics=OWN)
    run = evaluate(tmp_path / "all", labels, predictions)
    sliced = highbeam.reslice(run, settings={"metrics": OWN}, output=tmp_path / "sliced")
    assert in_slice(sliced, "scene=s0") == pytest.approx(alone.metrics)


def test_a_comparison_fails_on_switches_alone_and_lists_the_tracks_that_broke(tmp_path):
    runs = [evaluate(tmp_path / str(n), *fleet(n), metrics=OWN) for n in (0, 9)]
    page = (tmp_path / "9/run/report.html").read_text()
    assert all(text in page for text in ("Switches: 9", "old id", "s8-5", "id 1 became 3"))
    gates = [
        {"metric": "HOTA", "max_regression": 0.01, "significant": True},
        {"metric": "IDSW", "slice": "distance=0-10", "max_regression": 1},
        {"metric": "AssA/car", "slice": "distance=20-30", "max_regression": 0.01},
        {"metric": "missed", "max_regression": 1},
    ]
    comparison = highbeam.compare(*runs, gates=gates, output=tmp_path / "comparison")
    assert [each.outcome for each in comparison.gates] == ["failed", "failed", "passed", "passed"]
    assert comparison.headline["HOTA"].high < 0
    assert "Tracks that broke: 9" in (tmp_path / "comparison/report.html").read_text()


def test_a_night_with_more_switches_fails(tmp_path, command):
    job = {
        "output": "history",
        "benchmark": "tracks",
        "truth": "2026-03-01/truth.csv",
        "predictions": "{date}/predictions.csv",
        "gates": [{"metric": "AssA", "max_regression": 0.01}],
        "models": [{"name": "tracker"}],
    }
    (tmp_path / "nightly.json").write_text(json.dumps(job))
    statuses = []
    for date, switching in (("2026-03-01", 1), ("2026-03-02", 0), ("2026-03-03", 2)):
        write_tables(tmp_path / date, *fleet(switching))
        statuses.append(command("nightly", tmp_path / "nightly.json", "--date", date).status)
    assert statuses == [0, 0, 4]

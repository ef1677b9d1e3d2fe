"""Each rule on a case that can be worked out by hand, and inputs that are not whole."""

import pickle
from math import pi

import numpy as np
import polars as pl
import pytest

import highbeam
from highbeam.detection.linear_curve import precision_at
from highbeam.detection.ranking import Draws, Ranked
from highbeam.protocols.av2 import Av2
from highbeam.protocols.av2.settings import CLASSES
from tests.av2_files import NS, found, label, score, write_awkward, write_split
from tests.plain_runs import run_plainly

SWEEPS = [{"log": log, "sweep": sweep} for log in "ab" for sweep in range(10)]


@pytest.fixture
def run(tmp_path):
    def run(labels, predictions, areas=None, **settings):
        write_split(tmp_path, labels, predictions, *[[areas]] * bool(areas))
        return score(tmp_path, **{"roi": bool(areas)} | settings)

    return run


@pytest.fixture
def perfect(tmp_path):
    boxes = [[side(5, **sweep) for sweep in SWEEPS] for side in (label, found)]
    write_split(tmp_path, *boxes, [[(0, -5), (9, -5), (9, 5)]])
    return tmp_path


def rewrite(path, change):
    change(pl.read_ipc(path.read_bytes())).write_ipc(path)


def test_a_distant_prediction_blocks_a_close_one(run):
    assert run([label(0)], [found(30, score=0.9), found(0)]).metrics["AP/BUS"] == 0


def test_a_box_that_is_too_high_to_match_is_badly_placed(run):
    assert list(run([label(0)], [found(0, 0, 3)]).records["diagnosis"]) == ["badly_placed"] * 2


def test_the_errors_and_the_means_over_all_classes(run):
    metrics = run([label(0)], [found(0, 0, 1, size=(1, 4, 2), qz=1.0)]).metrics
    errors = [metrics[f"{name}/BUS"] for name in ("AP", "ATE", "ASE", "AOE", "CDS")]
    assert errors == pytest.approx([0.5, 1, 1 - 4 / 16, pi / 2, 0.5 * 1.25 / 3])
    assert [metrics["AP"], metrics["ATE"]] == pytest.approx([0.5 / 26, (1 + 25 * 2) / 26])


def test_a_prediction_outside_the_region_uses_up_a_place(run):
    road = [(-5, -5), (5, -5), (5, 5), (-5, 5)]
    for crowd, ap in ((99, 1), (100, 0)):
        outside = [found(50, score=0.9)] * crowd
        assert run([label(0)], [*outside, found(0)], road).metrics["AP/BUS"] == pytest.approx(ap)


def test_equal_scores_rank_by_the_log_as_text(run):
    labels = [label(0, log="10"), label(0, log="9")]
    metrics = run(labels, [found(50, log="9"), found(0, log="10")]).metrics
    assert metrics["AP/BUS"] == pytest.approx((50 + 0.5) / 101)


def test_a_replicate_is_the_curve_of_the_repeated_list():
    random, recalls = np.random.default_rng(0), np.linspace(0, 1, 101)
    for share in np.linspace(0, 1, 20):
        hits, units = random.random(30) < share, random.integers(4, size=30)
        labels = np.append(units[hits], random.integers(4, size=random.integers(3)))
        weights = random.integers(3, size=(8, 4)).astype(float)
        ranked = Ranked(-np.arange(30.0), hits, len(labels), draws=Draws(units, labels, weights))
        for copies, curve in zip(weights.astype(int), precision_at(ranked, recalls), strict=True):
            true = np.append(hits.repeat(copies[units]), False).cumsum()[
                : max(copies[units].sum(), 1)
            ]
            best = np.maximum.accumulate((true / np.arange(1, len(true) + 1))[::-1])[::-1]
            recall = true / max(copies[labels].sum(), 1)
            assert curve == pytest.approx(np.interp(recalls, recall, best, right=0), abs=1e-12)


def test_any_flat_table_with_highbeams_names_will_do(perfect):
    names = {"tx_m": "x", "length_m": "dx", "category": "class"}
    table = pl.read_ipc(perfect / "predictions.feather").rename(names).drop("qw", "qx", "qy", "qz")
    table.with_columns(yaw=1.0).write_csv(perfect / "table.csv")
    metrics = run_plainly(Av2, perfect / "val", perfect / "table.csv").metrics
    assert [metrics["AP/BUS"], metrics["AOE/BUS"]] == pytest.approx([1, 1])


@pytest.mark.parametrize(
    ("change", "check"),
    [
        (lambda rows: rows.filter(log_id="a"), "missing_samples"),
        (lambda rows: rows.clear(), "missing_samples"),
        (lambda rows: rows.cast({"timestamp_ns": pl.Float64}), "no_common_sample"),
        (lambda rows: rows.cast({"timestamp_ns": pl.Float64}), "rounded_timestamp"),
        (lambda rows: rows.with_columns(pl.col("timestamp_ns").shift()), "no_timestamp"),
        (lambda rows: rows.with_columns(qw=0.0), "not_finite"),
        (lambda rows: rows.drop("score"), "missing_columns"),
        (lambda rows: rows.vstack(rows[0].with_columns(log_id=pl.lit("c"))), "no_ego_pose"),
        (lambda rows: rows.vstack(rows[0].with_columns(timestamp_ns=NS - 1)), "no_ego_pose"),
    ],
)
def test_predictions_that_are_not_whole_give_no_figure(perfect, change, check):
    rewrite(perfect / "predictions.feather", change)
    run = score(perfect)
    assert run.blocked
    assert check in run.failed


@pytest.mark.parametrize("name", ["annotations.feather", "city_*", "map/log_map_*"])
def test_a_log_that_lacks_a_file_gives_no_figure(perfect, name):
    next(perfect.glob(f"val/b/{name}")).unlink()
    assert "val/b: no " in score(perfect).failed["incomplete_log"]
    assert score(perfect, roi=False).blocked == (name == "annotations.feather")


def test_a_log_with_nothing_but_sensor_data_gives_no_figure(perfect):
    (perfect / "val/c/sensors/lidar").mkdir(parents=True)
    assert "val/c: no annotations.feather" in score(perfect).failed["incomplete_log"]


def test_a_log_whose_vehicle_is_not_on_its_map_is_a_mistake(perfect):
    assert "wrong_map" not in score(perfect).failed
    rewrite(perfect / "val/b/city_SE3_egovehicle.feather", lambda rows: rows.with_columns(tx_m=900))
    assert "val/b/map" in score(perfect).failed["wrong_map"]


def test_skipping_scores_the_sweeps_that_are_there_as_a_partial_run(perfect):
    rewrite(perfect / "predictions.feather", lambda rows: rows.gather_every(5))
    run = score(perfect, missing_samples="skip")
    assert run.partial
    assert (run.totals.samples.height, run.metrics["AP/BUS"]) == (4, 1)


def test_a_split_names_sweeps(perfect):
    (split := perfect / "split.txt").write_text(f"b/{NS + 1}\n")
    assert score(perfect, split=split).records["sample"].to_list() == [f"b/{NS + 1}"] * 2


def test_the_sensor_data_is_not_listed_and_another_folder_is_refused(perfect):
    (perfect / "val/a/sensors").mkdir()
    (perfect / "val/a/sensors/lidar").symlink_to("a disk that is not mounted")
    assert not score(perfect).blocked
    with pytest.raises(highbeam.InputError, match="folder of a split"):
        run_plainly(Av2, perfect, perfect / "predictions.feather")


def test_swapped_sizes_are_recognised_and_the_official_figure_stands(run):
    places = [(10 * n, 3 * sweep["sweep"], sweep) for sweep in SWEEPS for n in range(8)]
    labels = [label(x, y, size=(5, 2, 2), **sweep) for x, y, sweep in places]
    result = run(labels, [found(x, y, size=(2, 5, 2), **sweep) for x, y, sweep in places])
    assert "width_length_swapped" in result.failed
    assert result.metrics["ASE/BUS"] == pytest.approx(1 - 8 / 50)


def test_the_evaluator_gives_the_figures_of_a_run(tmp_path):
    write_awkward(tmp_path, 2)
    classes = [*CLASSES, "ANIMAL"]
    evaluator = highbeam.Av2Evaluator(classes, logs=tmp_path / "val")
    table = pl.read_ipc(tmp_path / "predictions.feather").filter(pl.col("category") != "bus")

    def arrays(rows, **own):
        return {
            "boxes": rows.select("^t._m$", "length_m", "width_m", "height_m", yaw=0).to_numpy(),
            "rotations": rows.select("^q.$").to_numpy(),
            "labels": [classes.index(name) for name in rows["category"]],
            "sample": (rows["timestamp_ns"] - NS).to_numpy(),
        } | {key: rows[name].to_numpy() for key, name in own.items()}

    for log in sorted((tmp_path / "val").iterdir()):
        evaluator.update(
            arrays(table.filter(log_id=log.name), scores="score"),
            arrays(pl.read_ipc(log / "annotations.feather"), points="num_interior_pts"),
            [(log.name, NS + sweep) for sweep in range(12)],
        )
        evaluator = pickle.loads(stored := pickle.dumps(evaluator))
        assert b"protocols" not in stored
    assert evaluator.compute() == pytest.approx(score(tmp_path).metrics, abs=1e-12)


def test_the_evaluator_does_not_go_without_the_region_unless_told_to():
    with pytest.raises(highbeam.InputError, match="roi=False"):
        highbeam.Av2Evaluator()
    evaluator = highbeam.Av2Evaluator(roi=False)
    one = {"boxes": [[1, 0, 0, 2, 2, 2, 0]], "labels": [1], "sample": [7]}
    evaluator.update(one | {"scores": [0.5]}, one | {"points": [3]})
    assert evaluator.compute()["CDS/BICYCLE"] == pytest.approx(1)


@pytest.mark.parametrize("roi", [True, False])
def test_the_evaluator_refuses_a_repeated_sweep_and_what_it_cannot_read(perfect, roi):
    one = {"boxes": [[5, 0, 0, 2, 2, 2, 0]], "labels": [1], "sample": [0]}

    def updated(sweeps, points=3):
        evaluator = highbeam.Av2Evaluator(logs=perfect / "val", roi=roi)
        evaluator.update(one | {"scores": [0.5]}, one | {"points": [points]}, sweeps)
        return evaluator

    both = updated([("a", NS)]).merge(updated(zip("b", [NS], strict=True)))
    assert both.compute()["AP/BICYCLE"] == 1
    with pytest.raises(highbeam.InputError, match=f"a/{NS} was given twice"):
        both.merge(updated([("a", NS)])).compute()
    with pytest.raises(highbeam.InputError, match="a pair"):
        updated([f"a/{NS}"])
    with pytest.raises(highbeam.InputError, match="below 0"):
        updated([("a", NS)], points=-1)


def test_a_pipeline_delivers_sweeps_by_name(perfect):
    rows = pl.read_ipc(perfect / "predictions.feather")
    by_sweep = rows.partition_by("log_id", "timestamp_ns", include_key=False, as_dict=True)
    benchmark, folder = Av2(Av2.Settings()), perfect / "delivered"
    benchmark.write_predictions(
        str(folder), 0, {f"{a}/{t}": own for (a, t), own in by_sweep.items()}
    )
    assert run_plainly(Av2, perfect / "val", folder).metrics == score(perfect).metrics
    with pytest.raises(highbeam.InputError, match="LOG_ID/TIMESTAMP_NS"):
        benchmark.write_predictions(str(folder), 1, {"a": rows})

from importlib.metadata import version

import polars as pl
import pytest

import highbeam
from tests.oriented_boxes import box, table

LABELS = table([box(sample="007"), box(sample="7")])
FOUND = table([box(sample="007", x=0.5, score=0.9), box(sample="7", score=0.8)], scored=True)
CARS = pl.DataFrame({"sample": ["a", "b"], "class": "car", "x": 0, "y": 0, "z": 0, "yaw": 0})
CARS = CARS.with_columns(width=2, length=4, height=1, ego_x=0, ego_y=0, score=0.5)


@pytest.mark.parametrize(
    "convert",
    [
        pl.DataFrame.clone,
        pl.DataFrame.lazy,
        pl.DataFrame.to_arrow,
        lambda frame: frame.to_pandas().astype({"class": "category"}).set_index("sample"),
    ],
    ids=["Polars", "lazy", "Arrow", "pandas"],
)
def test_a_frame_is_scored_like_a_file(tmp_path, convert):
    inputs = {"truth": convert(LABELS), "predictions": convert(FOUND)}
    run = highbeam.evaluate("boxes", **inputs, output=tmp_path)
    assert (run.metrics["mAP@0.25"], run.metrics["mAP@0.5"]) == (1, 0.25)


def test_frames_serve_nuscenes_and_its_sample_tags(tmp_path):
    settings = {"sample_tags": pl.DataFrame({"sample": ["a", "b"], "road": ["wet", "dry"]})}
    run = highbeam.evaluate(
        "nuscenes", truth=CARS, predictions=CARS, output=tmp_path / "run", settings=settings
    )
    assert run.metrics["map_car"] == pytest.approx(1)
    assert run.samples()["road"].to_list() == ["wet", "dry"]


def test_a_fault_in_a_frame_is_named_by_argument_and_row():
    with pytest.raises(highbeam.QualityError, match=r"predictions\.parquet, row 2 .* dx is 0"):
        highbeam.check("boxes", truth=LABELS, predictions=FOUND.with_columns(dx=pl.Series([1, 0])))


@pytest.mark.parametrize(
    ("truth", "message"),
    [
        (LABELS.to_dicts(), "truth is a list. Give a path"),
        (LABELS.to_pandas().assign(sample=["a", 7]), "one type per column.*column sample"),
    ],
)
def test_what_is_no_table_is_refused(truth, message):
    with pytest.raises(highbeam.InputError, match=message):
        highbeam.check("boxes", truth=truth, predictions=FOUND)


def test_a_cluster_cannot_read_a_frame(tmp_path):
    with pytest.raises(highbeam.InputError, match="workers cannot read"):
        highbeam.evaluate(
            "boxes", truth=LABELS, predictions=FOUND, output=tmp_path, runner_config="flink"
        )


def test_the_package_tells_its_version():
    assert highbeam.__version__ == version("highbeam")

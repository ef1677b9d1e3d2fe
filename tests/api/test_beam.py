"""`highbeam.beam.Evaluate` gives what the same predictions give from files."""

import json

import apache_beam as beam
import polars as pl
import pyarrow as pa
import pytest
from apache_beam.runners.portability.fn_api_runner import FnApiRunner
from apache_beam.testing.util import assert_that, equal_to

import highbeam
from examples import beam_inference
from highbeam.beam import Evaluate
from highbeam.protocols import kitti, nuscenes
from highbeam.protocols.kitti.settings import RESULT_NUMBERS
from tests.kitti_files import random_frames, write_frames
from tests.nuscenes_cases import rewritten
from tests.oriented_boxes import box, table
from tests.plain_runs import run_plainly


def score(pairs, benchmark, expected=None, **arguments):
    with beam.Pipeline(FnApiRunner()) as pipeline:
        metrics = pipeline | beam.Create(pairs) | Evaluate(benchmark, **arguments)
        assert_that(metrics, equal_to([pytest.approx(expected, abs=1e-12)]))


def test_the_example_scores_after_inference(tmp_path):
    beam_inference.main(tmp_path)
    run = highbeam.load_run(tmp_path / "run")
    assert run.metrics["mAP@0.25"] > run.metrics["mAP@0.5"] > 0
    assert run.manifest.samples == 20
    assert not (tmp_path / "run/.highbeam").exists()


def test_nuscenes_in_any_order_and_with_an_empty_sample(synthetic, tmp_path):
    path = rewritten(
        synthetic.baseline, tmp_path / "p.json", lambda found: found[min(found)].clear()
    )
    names = {
        "translation": ("x", "y", "z"),
        "size": ("width", "length", "height"),
        "rotation": ("qw", "qx", "qy", "qz"),
        "velocity": ("vx", "vy"),
    }

    def flat(each):
        numbers = {n: v for key in names for n, v in zip(names[key], each[key], strict=True)}
        return numbers | {key: value for key, value in each.items() if key not in names}

    results = json.loads(path.read_text())["results"]
    pairs = [(key, pa.Table.from_pylist([*map(flat, boxes)])) for key, boxes in results.items()]
    expected = run_plainly(nuscenes.NuScenes, synthetic.truth, path, "demo").metrics
    score(pairs[::-1], "nuscenes", expected, truth=synthetic.truth, split="demo", output=tmp_path)


def test_kitti(tmp_path):
    truth, results = write_frames(tmp_path, *random_frames(0, 12)).values()
    schema = {"type": pl.String, **dict.fromkeys(RESULT_NUMBERS, pl.Float64)}
    pairs = [
        (
            file.stem,
            pl.DataFrame(
                [*map(str.split, file.read_text().splitlines())], list(schema), orient="row"
            )
            .cast(schema)
            .to_arrow(),
        )
        for file in results.iterdir()
    ]
    expected = run_plainly(kitti.Kitti, truth, results).metrics
    score(pairs, "kitti", expected, truth=truth, output=tmp_path / "run")


@pytest.mark.parametrize(
    ("copies", "size", "message"), [(2, 1.0, "Sample a arrived 2 times"), (1, -1.0, "size of zero")]
)
def test_bad_predictions_fail_the_pipeline_with_the_reason(tmp_path, copies, size, message):
    table([box(sample="a")]).write_csv(truth := tmp_path / "truth.csv")
    found = table([box(sample="a", dx=size, score=0.5)], scored=True).to_arrow()
    with pytest.raises(Exception, match=message):
        score([("a", found)] * copies, "boxes", truth=truth, output=tmp_path / "run")
    assert not (tmp_path / "run/run.json").exists()

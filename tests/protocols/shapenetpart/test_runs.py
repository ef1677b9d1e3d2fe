import json

import numpy as np
import polars as pl
import pytest

import highbeam
from highbeam.protocols.shapenetpart import ShapeNetPart
from highbeam.protocols.shapenetpart.evaluator import PartEvaluator
from highbeam.protocols.shapenetpart.scores import shape_statistics
from tests.plain_runs import run_plainly
from tests.segmentation import random_shape, write_lines, write_shapes

NAME = "00000000/000000"


def in_process(shapes, **settings):
    evaluator = PartEvaluator(**settings)
    for shape in shapes:
        evaluator.update(*shape)
    return evaluator.compute()


def score(folder, split=None, **settings):
    return run_plainly(ShapeNetPart, folder / "gt", folder / "pred", split, **settings)


def test_the_real_shapes_equal_dgcnn(data, tmp_path):
    folder = data / "shapenetpart"
    run = highbeam.evaluate(
        "shapenetpart", truth=folder / "gt", predictions=folder / "pred", output=tmp_path
    )
    expected = json.loads((folder / "expected.json").read_text())
    shapes = run.matches().group_by("sample").agg(pl.mean("iou")).sort("sample")
    assert shapes["iou"].to_list() == pytest.approx(expected.pop("per_shape"), abs=1e-12)
    assert {name: run.metrics[name] for name in expected} == pytest.approx(expected, abs=1e-12)


def test_any_shard_count_gives_the_in_process_result(tmp_path):
    rng = np.random.default_rng(2)
    shapes, settings = [random_shape(rng) for _ in range(14)], {"restrict_to_category": True}
    inputs = write_shapes(tmp_path / "é [1]", shapes)
    for shards in (1, 2, 7):
        run = highbeam.evaluate(
            "shapenetpart",
            **inputs,
            output=tmp_path / str(shards),
            shards=shards,
            settings=settings,
        )
        assert run.metrics == in_process(shapes, **settings) != in_process(shapes)

    statistic = shape_statistics(run.scan_matches())[None]
    weights = rng.integers(1, 4, (1, 14))
    drawn = np.repeat([int(name[-6:]) for name in statistic.units], weights[0])
    repeated = in_process((shapes[number] for number in drawn), **settings)
    assert {
        name: each[0] for name, each in statistic.under(1.0 * weights).items()
    } == pytest.approx({name: value for name, value in repeated.items() if value is not None})


@pytest.mark.parametrize(
    ("prediction", "truth", "check", "message"),
    [
        ([6], [6, 7], "wrong_size", f"pred/{NAME}.npy: size (1,)"),
        (np.zeros((50, 2)), [6, 7], "wrong_size", "logits of size (2, 50)"),
        (6, [6, 7], "wrong_size", "size ()"),
        ([6, 50], [6, 7], "unknown_predicted_part", f"pred/{NAME}.npy: point 2 has the label 50"),
        ([-1, 6], [6, 7], "unknown_predicted_part", "point 1 has the label -1"),
        ([6, np.nan], [6, 7], "unknown_predicted_part", "label nan"),
        (np.full((2, 50), np.nan), [6, 7], "unknown_predicted_part", "point 1 has a NaN logit"),
        ([6, 7], [6, 50], "unknown_true_part", f"gt/{NAME}.txt: point 2 has the label 50"),
        ([6, 7], [6, 6.5], "unknown_true_part", "label 6.5"),
        ([6, 7], [6, 8], "no_single_category", "Cap and Car"),
        ([], [], "no_single_category", "no points"),
        ([0, 1], [6, 7], "foreign_parts", "Cap has the parts [6, 7]"),
    ],
)
def test_bad_input_is_found_and_named(tmp_path, prediction, truth, check, message):
    write_shapes(tmp_path, [(prediction, truth)])
    (finding,) = score(tmp_path).findings.values()
    assert (finding.check.name, finding.blocks) == (check, check != "foreign_parts")
    assert message in finding.examples[0]


def test_the_release_is_read_with_its_own_split(tmp_path):
    write_shapes(tmp_path, [([[6], [7]], [6, 7])] * 3)
    write_lines(tmp_path / "gt" / "synsetoffset2category.txt", ["Cap\t02954340"])
    assert score(tmp_path).totals.samples.height == 3
    split = tmp_path / "gt" / "train_test_split" / "shuffled_test_file_list.json"
    write_lines(split, [json.dumps([f"shape_data/{NAME}"] * 2, indent=2)])
    for name in ("test", str(split)):
        assert score(tmp_path, name).totals.samples["sample"].to_list() == [NAME]
    write_lines(split, ['["shape_data/00000000/none"]'])
    assert "00000000/none.txt" in score(tmp_path, "test").failed["missing_labels"]
    write_lines(lines := tmp_path / "split.txt", [NAME.replace("/", "\\") + ".txt"])
    assert score(tmp_path, lines).totals.samples["sample"].to_list() == [NAME]


def test_two_predictions_for_one_shape_are_ambiguous(tmp_path):
    write_shapes(tmp_path, [([6], [6])])
    write_lines(tmp_path / "pred" / f"{NAME}.TXT", [7])
    with pytest.raises(highbeam.InputError, match="Keep one"):
        score(tmp_path)


def test_a_shape_scored_as_empty_misses_its_parts(tmp_path):
    write_shapes(tmp_path, [([6, 7], [6, 7])])
    (tmp_path / "pred" / f"{NAME}.npy").unlink()
    (batch,) = score(tmp_path, missing_samples="empty").batches
    benchmark = ShapeNetPart(ShapeNetPart.Settings())
    records = benchmark.match(batch)
    assert records["iou"].to_list() == [0, 0]
    assert [benchmark.check_records(batch, each)[0].failed for each in (records, records[1:])] == [
        0,
        1,
    ]


def test_a_label_outside_its_range_publishes_nothing(tmp_path, command):
    inputs = write_shapes(tmp_path, [([6, 50], [6, 7])]) | {"output": tmp_path / "run"}
    ended = command(
        "evaluate", "shapenetpart", *(f"--{key}={path}" for key, path in inputs.items())
    )
    assert ended.status == 3
    assert "000000.npy" in ended.stderr
    assert not (tmp_path / "run" / "metrics.json").exists()

"""KITTI tracking's own rules, and its files."""

import gzip

import pytest

import highbeam
from highbeam.plugin import InputError
from tests.tracking_files import awkward_kitti, line, write_kitti

APART = (500, 0, 600, 100)
STEADY = [line(frame, 1) for frame in range(30)]


def evaluate(inputs, **more):
    output = inputs["truth"].parent / "run"
    return highbeam.evaluate("kitti-tracking", **inputs | more, output=output, overwrite=True)


def sequence(folder, labels, results, frames=30):
    return write_kitti(folder, {"0000": (frames, labels, results)})


def failed(run):
    return {check.name for check in run.checks() if not check.passed}


@pytest.mark.parametrize(
    ("labels", "result", "false"),
    [
        ([], line(0, 2, APART), 1),
        ([], line(0, -1, APART), 0),
        ([], line(0, 2, APART, "Van"), 0),
        ([], line(0, 2, (500, 0, 600, 25)), 0),
        ([], line(0, 2, (500, 0, 600, 25.5)), 1),
        ([line(0, 2, APART, "Van")], line(0, 2, APART), 0),
        ([line(0, 2, APART, "Truck")], line(0, 2, APART), 1),
        ([line(0, 2, APART, occlusion=3)], line(0, 2, APART), 0),
        ([line(0, 2, APART, truncation=1)], line(0, 2, APART), 0),
        ([line(0, -1, (549, 0, 700, 100), "DontCare")], line(0, 2, APART), 0),
        ([line(0, -1, (550, 0, 700, 100), "DontCare")], line(0, 2, APART), 1),
        ([], line(0, 1, (500, 0, 600, 20)), 0),
    ],
)
def test_which_predictions_are_false(tmp_path, labels, result, false):
    run = evaluate(sequence(tmp_path, [line(0, 1), *labels], [line(0, 1), result]))
    assert (run.metrics["DetRe/car"], run.metrics["MOTA/car"]) == (1, 1 - false)


def test_a_small_box_in_a_region_counts_when_it_lies_on_a_label(tmp_path):
    small = line(0, 1, (0, 0, 20, 20), "PEDESTRIAN", truncation=0.9)
    run = evaluate(sequence(tmp_path, [small, line(0, -1, kind="DontCare")], [small]))
    assert run.metrics["HOTA/pedestrian"] == 1
    assert "HOTA" not in run.metrics


@pytest.mark.parametrize(
    ("result", "message"),
    [
        (line(30, 1), "0000.txt, line 2: frame 30 is outside 0 to 29"),
        (line(1, 1, kind="Person_sitting"), "line 2: the type 'Person_sitting' is none of"),
        (line(1, 1)[:20], "line 2: 9 columns"),
        (line(1, 1, (0, 0, "nan", 9)), "line 2: column 9 is nan"),
        (line(1, "x"), "line 2: 'x' is not a number"),
    ],
)
def test_a_bad_line_is_named(tmp_path, result, message):
    with pytest.raises(InputError, match=message):
        evaluate(sequence(tmp_path, STEADY, [line(0, 1), result]))


def test_an_id_twice_in_a_frame_blocks(tmp_path):
    with pytest.raises(highbeam.QualityError, match="0000_000000, the prediction of car in row 2"):
        evaluate(sequence(tmp_path, STEADY, [line(0, 1), line(0, 1, APART)]))


def test_files_as_people_save_them_score_alike(tmp_path):
    inputs = awkward_kitti(tmp_path, 2)
    expected = evaluate(inputs).metrics
    first, second, third = sorted(inputs["predictions"].iterdir())
    first.write_bytes(("\ufeff" + first.read_text().replace("\n", " \r\n\r\n")).encode())
    second.write_text(second.read_text().replace(" ", ","))
    third.with_suffix(".txt.gz").write_bytes(gzip.compress(third.read_bytes()))
    third.unlink()
    assert evaluate(inputs, split=None).metrics == expected
    assert (
        highbeam.evaluate(
            "kitti-tracking", **inputs | {"truth": tmp_path}, output=tmp_path / "again"
        ).metrics
        == expected
    )


def test_a_sequence_without_its_files_blocks(tmp_path):
    inputs = write_kitti(tmp_path, dict.fromkeys(["0000", "0001"], (30, STEADY, STEADY)))
    (inputs["predictions"] / "0001.txt").unlink()
    with pytest.raises(highbeam.QualityError, match="0001 is missing"):
        evaluate(inputs)
    assert evaluate(inputs, settings={"missing_samples": "empty"}).metrics["MOTA/car"] == 0.5
    assert evaluate(inputs, settings={"missing_samples": "skip"}).manifest.partial
    (inputs["truth"] / "0001.txt").unlink()
    with pytest.raises(highbeam.QualityError, match=r"has no 0001\.txt"):
        evaluate(inputs)


def test_results_that_stop_early_keep_their_figure_and_are_a_mistake(tmp_path):
    walking = [line(frame, 1, kind="Pedestrian") for frame in range(30)]
    run = evaluate(
        write_kitti(tmp_path, {"0000": (30, STEADY, STEADY[:15]), "0001": (30, walking, [])})
    )
    assert run.metrics["MOTA/car"] == 0.5
    (mistake,) = run.mistakes()
    assert mistake.examples == ("the results of 0000 end before 15 frames with a car",)


def test_a_truth_in_which_nothing_counts_has_its_figures_and_is_a_mistake(tmp_path):
    vans, own = [line(0, 1, kind="Van")], {"name": "median", "of": "similarity", "take": "p50"}
    run = evaluate(sequence(tmp_path, vans, [line(0, 1)]), settings={"metrics": [own]})
    assert (run.metrics["MOTA/car"], run.metrics["median"]) == (0, None)
    assert [each.name for each in run.mistakes()] == ["no_labels"]


def test_an_image_box_has_no_errors_in_space(tmp_path):
    own = {"name": "offset", "of": "ate", "take": "mean"}
    with pytest.raises(InputError, match="unknown column 'ate'"):
        evaluate(sequence(tmp_path, STEADY, STEADY), settings={"metrics": [own]})


def test_runs_on_other_regions_are_not_compared(tmp_path):
    regions = [], [line(3, -1, APART, "DontCare")]
    runs = [evaluate(sequence(tmp_path / str(len(n)), STEADY + n, STEADY)) for n in regions]
    with pytest.raises(InputError, match="their truth differs in 1 sample"):
        highbeam.compare(*runs, output=tmp_path / "comparison")


@pytest.mark.parametrize(
    ("labels", "results", "mistake"),
    [
        (STEADY[:15], STEADY, "labels_cut_short"),
        (STEADY, [line(frame, 1, (500, 300, 40, 90)) for frame in range(30)], "empty_image_boxes"),
        ([line(n % 30, n, (n, 0, n + 50, 50)) for n in range(120)], STEADY, "ids_of_boxes"),
    ],
)
def test_damaged_or_foreign_files_are_a_mistake(tmp_path, labels, results, mistake):
    run = evaluate(sequence(tmp_path, labels, results))
    assert [each.name for each in run.mistakes()] == [mistake]

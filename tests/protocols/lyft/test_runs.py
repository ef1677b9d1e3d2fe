import base64
import gzip
import io
import json
import math
import struct
import zlib
from contextlib import suppress
from functools import partial

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import highbeam
from highbeam.formats.json_members import Member
from highbeam.formats.png import decode_mask, decode_red
from highbeam.protocols.lyft import Lyft
from highbeam.protocols.lyft.reading.frames import CarlaLabel, JsonFrame
from highbeam.protocols.lyft.reading.layouts import Listing, pair_frames
from highbeam.protocols.lyft.scores import COUNTS, challenge_score, f_beta
from highbeam.protocols.lyft.settings import METRICS, LyftSettings
from highbeam.schemas.errors import InputError
from tests.plain_runs import run_plainly

score = partial(run_plainly, Lyft)


def png(values, mode=None):
    image = Image.fromarray(np.asarray(values, np.uint8))
    image.convert(mode).save(content := io.BytesIO(), "PNG")
    return content.getvalue()


def write_json(path, frames):
    encoded = [[base64.b64encode(png(mask)).decode() for mask in frame] for frame in frames]
    path.write_text(json.dumps({str(row + 1): frame for row, frame in enumerate(encoded)}))
    return path


def write_masks(folder, frames, names):
    for index, kind in enumerate(["car", "road"]):
        (folder / kind).mkdir(parents=True)
        for name, frame in zip(names, frames, strict=True):
            (folder / kind / f"{name}.png").write_bytes(png(frame[index]))
    return folder


def write_labels(folder, frames, names):
    folder.mkdir()
    for name, (car, road) in zip(names, frames, strict=True):
        ids = np.where(car, 10, 7 * road)
        (folder / f"{name}.png").write_bytes(png(np.dstack([ids, 0 * ids, 0 * ids])))
    return folder


def video(frames=11, seed=0):
    ids = np.random.default_rng(seed).integers(0, 3, (frames, 6, 8))
    return np.stack([ids == 1, ids == 2], axis=1)


@pytest.fixture
def key(tmp_path):
    return write_json(tmp_path / "key.json", video())


@pytest.mark.parametrize("name", ["car_only", "caronly", "crop"])
def test_real_submissions_equal_the_official_scorer(data, name):
    name, folder = f"tester_data_{name}.json", data / "lyft"
    expected = json.loads((folder / "expected.json").read_text())[name]
    run = score(folder / "truth_results.json", folder / "submissions" / name)
    for kind in "Car", "Road":
        counts = run.records.filter(pl.col("class") == kind.lower())[COUNTS].sum().row(0)
        assert counts == tuple(expected[f"{kind}_{count}"] for count in ("TP", "FP", "FN"))
    for metric in METRICS[:7]:
        official = expected[metric.capitalize().replace("_f", "_F").replace("Average", "Averaged")]
        if math.isnan(official):
            assert run.metrics[metric] == (0 if metric.endswith("_f") else None)
            assert run.failed["class_without_predictions"] == "car\nroad"
        else:
            assert run.metrics[metric] == pytest.approx(official, abs=1e-12)


def test_the_real_submission_of_the_wrong_size_blocks(data, tmp_path, command):
    ended = command(
        *["evaluate", "lyft", "--truth", data / "lyft" / "truth_results.json"],
        *["--predictions", data / "lyft" / "submissions" / "tester_data.json"],
        *["--output", tmp_path],
    )
    assert ended.status == 3
    assert "tester_data.json, frame 1, car is 800 x 312 pixels" in ended.stderr
    assert not (tmp_path / "metrics.json").exists()


def test_the_leaderboard_follows_from_its_f_scores_and_frame_rates(data):
    rows = pl.read_csv(data / "lyft" / "leaderboard.csv")
    scores = [challenge_score(*row) for row in rows["car_f", "road_f", "fps"].rows()]
    assert scores == pytest.approx(rows["final_score"].to_list(), abs=0.006)


def test_the_graders_f_scores_follow_from_its_precision_and_recall(data):
    rows = pl.read_csv(data / "lyft" / "grader_outputs.csv")
    for name, beta in ("car", 2), ("road", 0.5):
        precision, recall = rows[f"{name}_precision", f"{name}_recall"].to_numpy().T
        counts = np.column_stack([np.ones(rows.height), 1 / precision - 1, 1 / recall - 1])
        assert f_beta(counts, beta) == pytest.approx(rows[f"{name}_f"].to_numpy(), abs=0.0011)


def test_real_carla_labels_lose_the_hood_and_count_in_natural_order(data, tmp_path):
    labels = data / "lyft" / "labels"
    names = [f"bakamoridesu_{number}" for number in (0, 1, 10, 100, 101, 102)]
    names += [
        "bearpelican_000043",
        *(f"nikolasent_train_{n}" for n in range(3)),
        "nikolasent_val_1",
    ]
    ids = [np.asarray(Image.open(labels / f"{name}.png"))[..., 0] for name in names]
    above_hood = np.arange(600)[:, None] < 496
    frames = [((each == 10) & above_hood, np.isin(each, [6, 7])) for each in ids]
    submission = write_json(tmp_path / "submission.json", frames)
    run = score(labels, submission)
    assert (run.metrics["average_f"], run.failed) == (1, {})
    assert score(labels, submission, hood_row=None).metrics["car_recall"] < 0.5


@pytest.mark.parametrize(("fps", "penalty"), [(7.5, 2.5), (10, 0), (30, 0), (None, None)])
def test_pixels_are_pooled_and_a_slow_program_pays(tmp_path, fps, penalty):
    truth = [([[1, 1, 1, 0]], [[0, 0, 0, 1]]), ([[1, 0, 0, 0]], [[0, 1, 1, 1]])]
    found = [([[1, 1, 1, 0]], [[0, 0, 0, 1]]), ([[0, 0, 0, 0]], [[1, 1, 1, 1]])]
    inputs = write_json(tmp_path / "a.json", truth), write_json(tmp_path / "b.json", found)
    mean = (15 / 19 + 5 / 6) / 2
    expected = [1, 3 / 4, 15 / 19, 4 / 5, 1, 5 / 6, mean, penalty, fps and 100 * mean - penalty]
    metrics = score(*inputs, fps=fps).metrics
    assert metrics == pytest.approx(dict(zip(METRICS, expected, strict=True)))


def test_the_result_is_the_same_for_any_shard_count(tmp_path, key):
    submission = write_json(tmp_path / "süb [1].json", video(seed=1))
    run = highbeam.evaluate(
        "lyft", truth=key, predictions=submission, output=tmp_path / "run", shards=2
    )
    for shards in 1, 7:
        plain = score(key, submission, shards=shards)
        assert plain.metrics == run.metrics
        assert plain.records.sort("class", "row").equals(run.matches())
    assert (tmp_path / "run" / "report.html").read_text().count("points</") >= 6
    statistic = plain.benchmark.statistics(run.scan_matches(), plain.totals)[None]
    assert statistic.under(np.ones((1, 11)))["average_f"][0] == run.metrics["average_f"]


def test_the_costliest_frame_is_overlaid_first(tmp_path, key):
    found = video()
    found[4, 0], found[7, 1, 0, 0] = False, ~found[7, 1, 0, 0]
    run = score(key, write_json(tmp_path / "found.json", found))
    worst, _ = run.scores.sections[-1].items
    assert worst.title == f"Frame 5 costs {50 * (1 - run.metrics['car_f']):.3f} points"
    colors = np.asarray(Image.open(io.BytesIO(worst.png)).convert("RGB"))
    assert np.array_equal((colors[:, :8] == (86, 180, 233)).all(axis=2), video()[4, 0])


def test_json_as_people_save_it(tmp_path, key):
    frames = dict(reversed(json.loads(key.read_text()).items()))
    wrapped = {
        name: [base64.encodebytes(base64.b64decode(mask)).decode() for mask in frame]
        for name, frame in frames.items()
    }
    text = "\ufeff" + json.dumps(wrapped, indent="\t").replace("\n", "\r\n")
    (saved := tmp_path / "saved.json.gz").write_bytes(gzip.compress(text.encode()))
    run = score(key, saved)
    assert (run.metrics["average_f"], run.failed) == (1, {})


NUMBERS, FROM_ZERO = list(range(1, 12)), list(range(11))
WORDS = [f"frame_{number}" for number in NUMBERS]


@pytest.mark.parametrize(
    ("labels", "masks", "guesses"),
    [
        (None, NUMBERS, []),
        (None, [f"{number:06}" for number in FROM_ZERO], []),
        (None, WORDS, ["paired_by_order"]),
        (WORDS, WORDS, []),
        (WORDS, NUMBERS, []),
        (FROM_ZERO, FROM_ZERO, []),
        (FROM_ZERO, NUMBERS, ["paired_by_order"]),
        (range(100, 111), range(100, 111), []),
    ],
)
def test_mask_files_find_their_frames(tmp_path, key, labels, masks, guesses):
    truth = write_labels(tmp_path / "labels", video(), labels) if labels else key
    masks = write_masks(tmp_path / "masks", video(), masks)
    assert (score(truth, masks, hood_row=6).metrics is None) == bool(guesses)
    run = score(truth, masks, hood_row=6, accept=guesses)
    assert (run.metrics["average_f"], list(run.failed)) == (1, guesses)


@pytest.mark.parametrize("labels", [None, WORDS, FROM_ZERO])
def test_a_missing_mask_file_never_shifts_the_others(tmp_path, key, labels):
    truth = write_labels(tmp_path / "labels", video(), labels) if labels else key
    names = [name if row != 3 else 99 for row, name in enumerate(labels or NUMBERS)]
    masks = write_masks(tmp_path / "masks", video(), names)
    assert "sample 4 is missing" in score(truth, masks).failed["missing_samples"]
    assert score(truth, masks, hood_row=6, missing_samples="skip").metrics["average_f"] == 1
    emptied = score(truth, masks, hood_row=6, missing_samples="empty").metrics
    assert emptied["car_recall"] < emptied["car_precision"] == 1


def test_a_split_lists_frames(tmp_path, key):
    (split := tmp_path / "split.txt").write_text("10\r\n2\r\n")
    assert score(key, key, split).totals.samples["sample"].to_list() == ["2", "10"]
    split.write_text("12")
    with pytest.raises(InputError, match="no frame '12'"):
        score(key, key, split)


@pytest.mark.parametrize(
    ("frames", "warning", "average_f"),
    [
        (video() * 255, "mask_not_binary", 1),
        (video(12), "extra_samples", 1),
        (video()[:, ::-1], "classes_swapped", 0),
    ],
)
def test_warnings(tmp_path, key, frames, warning, average_f):
    run = score(key, write_json(tmp_path / "found.json", frames))
    assert (run.metrics["average_f"], list(run.failed)) == (average_f, [warning])


@pytest.mark.parametrize(
    ("frame", "check"),
    [
        ('["abc", "abc"]', "broken_png"),
        ('["abcd", "abcd"]', "broken_png"),
        ('["é", "é"]', "broken_png"),
        ('["abcd"]', "broken_png"),
        ("[1, null]", "broken_png"),
        ('[], "3": []', "repeated_sample"),
    ],
)
def test_a_bad_frame_blocks_by_file_and_number(tmp_path, key, frame, check):
    text = json.dumps(json.loads(key.read_text()) | {"3": "FRAME"}).replace('"FRAME"', frame)
    (broken := tmp_path / "broken.json").write_text(text)
    run = score(key, broken)
    assert run.metrics is None
    assert "broken.json" in run.failed[check]
    assert "frame 3" in run.failed[check]


def test_half_a_frame_blocks(tmp_path, key):
    masks = write_masks(tmp_path / "masks", video(), NUMBERS)
    (masks / "road" / "2.png").unlink()
    assert "car/2.png" in score(key, masks).failed["missing_masks"]


def test_labels_of_another_carla_block_until_their_ids_are_set(tmp_path):
    (labels := tmp_path / "labels").mkdir()
    (labels / "a.png").write_bytes(png([[14, 1, 24]]))
    found = write_json(tmp_path / "found.json", [([[1, 0, 0]], [[0, 1, 1]])])
    assert "a.png holds the id 24" in score(labels, found).failed["unknown_class"]
    run = score(labels, found, car_ids=14, road_ids=[1, 24])
    assert (run.metrics, list(run.failed)) == (None, ["unusual_height"])
    assert score(labels, found, car_ids=14, road_ids=[1, 24], hood_row=None).metrics["car_f"] == 1


def test_probabilities_block_until_they_are_accepted(tmp_path):
    truth = write_json(tmp_path / "key.json", [([[1, 0, 0]], [[0, 1, 1]])])
    found = write_json(tmp_path / "found.json", [([[250, 3, 0]], [[0, 1, 1]])])
    run = score(truth, found)
    assert (run.metrics, "frame 1, car" in run.failed["soft_mask"]) == (None, True)
    assert score(truth, found, accept="soft_mask").metrics["car_precision"] == 0.5


def test_a_run_with_swapped_classes_has_a_mistake(tmp_path, key):
    found = write_json(tmp_path / "found.json", video()[:, ::-1])
    run = highbeam.evaluate("lyft", truth=key, predictions=found, output=tmp_path / "run")
    assert [each.name for each in run.mistakes()] == ["classes_swapped"]


@pytest.mark.parametrize("mode", ["1", "L", "LA", "P", "RGB", "RGBA", "I;16"])
def test_every_kind_of_png_is_a_mask(mode):
    assert decode_mask(png([[0, 255]], mode), "a").astype(bool).tolist() == [[False, True]]


def test_a_label_is_read_through_its_palette():
    image = Image.fromarray(np.array([[0, 1]], np.uint8))
    image.putpalette([10, 0, 0, 7, 0, 0])
    image.save(content := io.BytesIO(), "PNG")
    assert decode_red(content.getvalue(), "a").tolist() == [[10, 7]]


@pytest.mark.parametrize(
    ("header", "message"), [((60000, 60000, 8, 0), "over the limit"), ((1, 1, 16, 2), "16 bits")]
)
def test_a_png_is_refused_by_its_header(header, message):
    chunk = b"IHDR" + struct.pack(">IIBB3x", *header)
    content = png([[0]])
    with pytest.raises(InputError, match=message):
        decode_mask(content[:12] + chunk + zlib.crc32(chunk).to_bytes(4) + content[33:], "a")


@given(st.floats(0, 1), st.integers(0, 30), st.binary(max_size=4))
def test_a_damaged_png_is_refused_or_unchanged(start, length, noise):
    mask = video()[0, 0]
    content = png(mask)
    at = int(start * len(content))
    with suppress(InputError):
        assert np.array_equal(decode_mask(content[:at] + noise + content[at + length :], "a"), mask)


def test_a_gap_in_the_truths_files_is_not_closed_by_shifting_the_frames():
    frames = [JsonFrame(None, Member(str(n), 0, 0)) for n in range(1, 21)]

    def blocks(numbers):
        truth = Listing("truth", [CarlaLabel(str(n), "") for n in numbers], [])
        paired = pair_frames(truth, Listing("found", frames, []), None, LyftSettings())
        return any(each.blocks for each in paired.findings)

    assert blocks([1, *range(3, 21)])
    assert not blocks(range(1, 20))

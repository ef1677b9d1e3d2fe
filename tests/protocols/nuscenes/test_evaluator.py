import pickle
import subprocess
import sys

import numpy as np
import pytest

from highbeam import InputError, NuScenesEvaluator
from highbeam.detection import packed_boxes
from highbeam.detection.headings import ROTATION
from highbeam.protocols.nuscenes.reading import inputs
from highbeam.protocols.nuscenes.settings import NuScenesSettings
from highbeam.schemas.benchmark import Job
from highbeam.schemas.planning import resolve
from tests.nuscenes_cases import score_files
from tools.timing.in_memory import pack


@pytest.mark.parametrize("model", ["fastbev", "pointpillars", "labels_as_predictions"])
def test_any_batches_merged_across_evaluators_equal_the_pipeline(
    data, tmp_path, monkeypatch, model
):
    monkeypatch.setattr(packed_boxes, "BOXES_AT_ONCE", 300)
    paths = str(data / "nuscenes/mini_val"), str(data / "nuscenes" / model / "results_nusc.json")
    job = Job(*paths, None, NuScenesSettings(), str(tmp_path), shards=1)
    read = inputs.read(job, resolve(inputs.plan(job)).shards[0])
    names = sorted({*read.labels["category"], *read.predictions["category"]})
    found = pack(read.predictions, names) | {"scores": read.predictions["score"].to_numpy()}
    true = pack(read.labels, names) | {
        "points": read.labels["points"].to_numpy(),
        "rotations": read.labels.select(ROTATION).to_numpy(),
    }
    ranks = [NuScenesEvaluator(names) for _ in range(3)]
    for number, samples in enumerate(
        np.split(np.random.default_rng(0).permutation(81), [1, 9, 50])
    ):
        ranks[number % 3].update(
            *(
                {k: v[np.isin(side["sample"], samples)] for k, v in side.items()}
                for side in (found, true)
            ),
            ego=read.samples.select("ego_x", "ego_y").to_numpy(),
            positions=read.samples["position"].to_numpy(),
        )
    merged = ranks[2].merge(pickle.loads(pickle.dumps(ranks[0]))).merge(ranks[1])
    assert merged.compute() == pytest.approx(score_files(*paths, tmp_path).metrics, abs=1e-12)


def cars(*xs, **more):
    boxes = [[x, 0, 0, 4, 2, 1.5, 0] for x in xs]
    return {"boxes": boxes, "labels": [0] * len(xs), "sample": [0] * len(xs), **more}


def test_equal_scores_are_ordered_by_arrival_with_the_later_first():
    hit, stray = (cars(0, scores=[0.5]), cars(0)), (cars(9, scores=[0.5]), cars())
    aps = []
    for updates in ([stray, hit], [hit, stray]):
        evaluator = NuScenesEvaluator()
        for update in updates:
            evaluator.update(*update)
        aps.append(evaluator.compute()["map_car"])
    assert aps[0] > 0.98
    assert aps[1] < 0.25


def test_a_loop_may_reuse_its_buffers_after_an_update():
    found, true = (
        {key: np.array(values) for key, values in side.items()}
        for side in (cars(0.0, 9.0, scores=[0.9, 0.4]), cars(0.0))
    )
    evaluator = NuScenesEvaluator()
    evaluator.update(found, true)
    before = evaluator.compute()
    for values in (*found.values(), *true.values()):
        values[:] = values[::-1] + 1
    assert before["map_car"] > 0.98
    assert evaluator.compute() == before


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"boxes": [[0] * 6]}, r"shape \(1, 7\)"),
        ({"scores": [1, 2]}, r"shape \(1\)"),
        ({"labels": [0.5]}, "must hold integers"),
        ({"labels": [10]}, "outside 0 to 9"),
        ({"boxes": [[np.nan, 0, 0, 1, 1, 1, 0]]}, "predictions, row 0: centre"),
        ({"velocity": [[0, 0]]}, "Did you mean 'velocities'"),
    ],
)
def test_bad_arrays_raise_and_leave_the_state_as_it_was(change, message):
    evaluator = NuScenesEvaluator()
    evaluator.update(cars(0, scores=[0.5]), cars(0))
    before = evaluator.compute()
    with pytest.raises(InputError, match=message):
        evaluator.update(cars(9, scores=[0.9]) | change, cars(20))
    assert evaluator.compute() == before


def test_ignored_boxes_are_dropped_and_reset_forgets_everything():
    evaluator = NuScenesEvaluator()
    evaluator.update(
        cars(0, 9, scores=[0.5, 0.9], ignore=[False, True]), cars(0, 20, points=[-1, 0])
    )
    assert evaluator.compute()["map_car"] == pytest.approx(1)
    evaluator.reset()
    assert evaluator.compute()["nds"] == 0


def test_it_imports_neither_beam_nor_great_expectations():
    script = f"""if True:
        import sys, highbeam
        evaluator = highbeam.NuScenesEvaluator()
        evaluator.update({cars(0, scores=[1])}, {cars(0)})
        ap = evaluator.compute()["map_car"]
        print(ap, {{"apache_beam", "great_expectations"}} & set(sys.modules))"""
    printed = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert (float(printed[0]), printed[1]) == (pytest.approx(1), "set()")


def test_a_sample_that_is_given_twice_is_refused():
    evaluator = NuScenesEvaluator()
    for _ in range(2):
        evaluator.update(cars(0, scores=[0.5]), cars(0), positions=[7])
    with pytest.raises(InputError, match="position 7 was given twice"):
        evaluator.compute()

import inspect
import json
import os
import pickle
import socket
import subprocess
import sys

import numpy as np
import pytest
import torch
from torch_pointcloud.lightning import metrics as reference
from torch_pointcloud.metrics import instance_matches
from torchmetrics import MetricCollection

from highbeam import InputError, torchmetrics
from tests.api.torchmetrics import rank
from tests.api.torchmetrics.cases import CASES, draw_masks, score

pytestmark = [pytest.mark.torch, pytest.mark.filterwarnings("ignore:The ``compute`` method")]
every_case = pytest.mark.parametrize("case", CASES.values(), ids=list(CASES))


@every_case
@pytest.mark.parametrize("seed", range(5))
def test_results_equal_torch_pointclouds(case, seed):
    updates = case.updates(seed, 4)
    ours, theirs = case.build(torchmetrics), case.build(reference)
    expected = score(theirs, updates)
    assert any(0 < value < 1 for value in expected.values())
    in_float32 = "ins_mIoU" in expected
    assert score(ours, updates) == pytest.approx(expected, abs=1e-6 if in_float32 else 1e-9)
    assert [(key, type(value)) for key, value in ours.compute().items()] == [
        (key, type(value)) for key, value in theirs.compute().items()
    ]


@every_case
def test_the_result_of_nothing_equals_torch_pointclouds(case):
    assert score(case.build(torchmetrics), []) == score(case.build(reference), [])


@every_case
@pytest.mark.parametrize("method", ["__init__", "update"])
def test_parameters_equal_torch_pointclouds(case, method):
    def parameters(library):
        signature = inspect.signature(getattr(getattr(library, case.metric), method))
        return [(each.name, each.kind, each.default) for each in signature.parameters.values()]

    assert parameters(torchmetrics) == parameters(reference)


@pytest.mark.parametrize("ignore_index", [-1, 255])
def test_instance_matches_equals_torch_pointclouds(ignore_index):
    *arguments, labels = draw_masks(np.random.default_rng(0))
    arguments.append(labels.masked_fill(labels < 0, ignore_index))
    torch.testing.assert_close(
        torchmetrics.instance_matches(*arguments, ignore_index=ignore_index),
        instance_matches(*arguments, ignore_index=ignore_index),
    )


def test_the_later_of_two_tied_nuscenes_boxes_ranks_first_as_in_the_devkit():
    boxes = torch.tensor([[0.0, 0, 0, 1, 1, 1, 0], [0.25, 0, 0, 1, 1, 1, 0]])
    preds = {"boxes": boxes, "scores": torch.ones(2)} | dict.fromkeys(
        ["labels", "batch"], torch.tensor([0, 0])
    )
    update = ((preds, {key: values[:1] for key, values in preds.items()}), {})
    errors = [
        score(library.NuScenesDetection(class_names=["car"]), [update])["mATE"]
        for library in (torchmetrics, reference)
    ]
    assert errors == [0.25, 0.0]


@pytest.mark.parametrize("name", ["box mAP", "box AP", "nuScenes"])
@pytest.mark.parametrize("side", [0, 1])
def test_an_update_may_lack_predictions_or_labels(name, side):
    updates = [(list(arguments), {}) for arguments, _ in CASES[name].updates(0, 2)]
    updates[0][0][side] = {key: values[:0] for key, values in updates[0][0][side].items()}
    ours, theirs = (score(CASES[name].build(each), updates) for each in (torchmetrics, reference))
    assert ours == pytest.approx(theirs, abs=1e-9)


@every_case
def test_forward_scores_its_batch_and_keeps_the_rest(case):
    metric, updates = case.build(torchmetrics), case.updates(0, 2)
    for arguments, keywords in updates:
        batch = {name: float(value) for name, value in metric(*arguments, **keywords).items()}
    assert batch == score(case.build(torchmetrics), updates[1:])
    copied = pickle.loads(pickle.dumps(metric.clone().to("cpu")))
    assert score(copied, []) == score(case.build(torchmetrics), updates)


def test_a_collection_keeps_metrics_with_other_options_apart():
    cases = {name: CASES[name] for name in ("box mAP", "box mAP r40", "box AP")}
    collection = MetricCollection({name: case.build(torchmetrics) for name, case in cases.items()})
    updates = CASES["box mAP"].updates(0, 3)
    alone = [score(case.build(torchmetrics), updates) for case in cases.values()]
    assert score(collection, updates) == alone[0] | alone[1] | alone[2]


def test_a_refused_update_leaves_the_state_as_it_was():
    metric, updates = CASES["box mAP"].build(torchmetrics), CASES["box mAP"].updates(0, 1)
    before, (preds, target) = score(metric, updates), updates[0][0]
    for change in ({"scores": preds["scores"] * torch.nan}, {"batch": preds["batch"][1:]}):
        with pytest.raises(InputError):
            metric.update(preds | change, target)
    assert score(metric, []) == before


def test_half_precision_and_gradients_are_accepted():
    logits = torch.eye(50, dtype=torch.bfloat16, requires_grad=True)[4:6]
    metric = torchmetrics.InstancePartMeanIntersectionOverUnion()
    assert metric(logits, torch.tensor([4, 5]), torch.zeros(2))["ins_mIoU"] == 1


def test_a_checkpoint_cannot_supply_state():
    source, metric = (CASES["parts"].build(torchmetrics) for _ in range(2))
    assert score(source, CASES["parts"].updates(0, 1))["ins_mIoU"] > 0
    metric.load_state_dict({"updates": source.updates}, strict=False)
    assert score(metric, [])["ins_mIoU"] == 0


def test_two_processes_give_the_single_process_result(tmp_path, pytestconfig):
    """The ranks have unequal numbers of updates, and after a reset the first has none."""
    loopback = next(name for _, name in socket.if_nameindex() if name.startswith("lo"))
    processes = [
        subprocess.Popen(
            [sys.executable, "-m", rank.__name__, str(number), tmp_path / "rendezvous"],
            cwd=pytestconfig.rootpath,
            env=os.environ | {"GLOO_SOCKET_IFNAME": loopback, "OMP_NUM_THREADS": "1"},
            stdout=subprocess.PIPE,
        )
        for number in range(2)
    ]
    try:
        outputs = [process.communicate(timeout=300)[0] for process in processes]
    finally:
        for process in processes:
            process.kill()
    expected = {
        name: [score(case.build(torchmetrics), case.updates(0, rank.UPDATES))] * 2
        for name, case in CASES.items()
    }
    assert [json.loads(output.splitlines()[-1]) for output in outputs] == [expected] * 2

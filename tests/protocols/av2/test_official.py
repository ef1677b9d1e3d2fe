"""The figures equal those of av2 0.3.6, and the bridge's tables equal its tables."""

import json
import subprocess
import sysconfig
from enum import Enum
from math import inf, nan

import pandas as pd
import pytest

from highbeam.bridge import HighbeamWarning
from highbeam.bridge.av2 import DetectionCfg, evaluate
from highbeam.protocols.av2.logs import find_logs
from highbeam.protocols.av2.region import read_region
from tests.av2_files import found, label, score, write_awkward

pytestmark = pytest.mark.filterwarnings("ignore::highbeam.bridge.HighbeamWarning")


@pytest.fixture(autouse=True)
def _command(monkeypatch):
    monkeypatch.setenv("HIGHBEAM_COMMAND", f"{sysconfig.get_path('scripts')}/highbeam")


@pytest.fixture(scope="module")
def expected(data):
    return json.loads((data / "av2/expected.json").read_text())


def tables(folder):
    files = sorted(folder.glob("val/*/annotations.feather"))
    labels = pd.concat(pd.read_feather(each).assign(log_id=each.parent.name) for each in files)
    return pd.read_feather(folder / "predictions.feather"), labels.reset_index(drop=True)


@pytest.mark.parametrize(("case", "roi"), [("with_roi", True), ("without_roi", False)])
def test_real_logs_give_the_official_figures(data, expected, case, roi):
    run, figures = score(data / "av2", roi=roi), dict(expected[case]["mean"])
    for name, own in expected[case]["classes"].items():
        figures |= {f"{metric}/{name}": own[metric] for metric in expected[case]["mean"]}
        figures |= {f"AP/{name}@{float(m):g}": ap for m, ap in own["AP_by_threshold"].items()}
        kinds = run.records.filter(**{"class": name})["kind"].to_list()
        assert [kinds.count(k) for k in ("label", "prediction")] == [
            own["labels"],
            own["predictions"],
        ]
    assert {name: run.metrics[name] for name in figures} == pytest.approx(figures, abs=1e-9, rel=0)
    assert run.failed.keys() == {"missing_samples", "class_without_predictions"}


def test_the_regions_have_the_official_cells(data, expected):
    logs = find_logs(str(data / "av2/val"))
    for name, raster in expected["rasters"].items():
        origin, (columns, rows), edges = read_region(logs[name].map)
        edges = edges.clip(max=rows * columns)
        assert [origin.tolist(), rows, columns] == [
            raster[k] for k in ("origin_xy", "rows", "columns")
        ]
        assert (edges[1::2] - edges[::2]).sum() == raster["roi_cells"]


@pytest.mark.slow
def test_the_bridge_gives_the_official_table_for_the_classes_asked_for(data, expected):
    names, official = ("BUS", "DOG", "SIGN"), expected["with_roi"]["classes"]
    cfg = DetectionCfg(categories=names, dataset_dir=data / "av2/val")
    dts, gts, metrics = evaluate(*tables(data / "av2"), cfg)
    table = pd.DataFrame(official).T.loc[list(names), list(metrics)].astype(float)
    table.loc["AVERAGE_METRICS"] = table.mean()
    pd.testing.assert_frame_equal(metrics, table.round(3))
    for boxes, kind in ((dts, "predictions"), (gts, "labels")):
        assert boxes[boxes["category"] == "BUS"]["is_evaluated"].sum() == official["BUS"][kind]


def test_the_bridge_scores_any_box_and_takes_an_enum_of_classes():
    faults = [{"length_m": size} for size in (inf, 3e12, -0.01, nan)]
    faults += [{"qw": 0.0}, {"qz": nan}, {"score": nan}, {"score": inf}, {}]
    dts = pd.DataFrame(found(10 * n) | fault for n, fault in enumerate(faults))
    gts = pd.DataFrame([*(label(10 * n) for n in range(8)), label(80, size=(2, 2, 0)), label(nan)])
    names = Enum("Names", {"BUS": "BUS"}, type=str)
    with pytest.warns(HighbeamWarning) as caught:
        *_, metrics = evaluate(dts, gts, DetectionCfg(tuple(names), eval_only_roi_instances=False))
    assert metrics.loc["BUS", ["AP", "ASE", "AOE"]].tolist() == [1, round(5 / 9, 3), 0]
    for start in ("8 of 9 boxes of dts", "1 of 10 boxes of gts"):
        assert any(str(each.message).startswith(start) for each in caught)


@pytest.mark.reference
@pytest.mark.parametrize("seed", [0, 1])
def test_awkward_cases_agree_with_av2(seed, tmp_path):
    write_awkward(tmp_path, seed)
    (tmp_path / "outcomes").mkdir()
    cases = [
        ({"eval_only_roi_instances": False}, {"roi": False}),
        (
            {"max_range_m": 50, "num_recall_samples": 100},
            {"max_range_m": 50, "recall_samples": 100},
        ),
        ({}, {}),
    ]
    command = [".work/av2/bin/python", "tools/timing/run_av2.py", tmp_path, "1"]
    printed = subprocess.check_output([*command, *(json.dumps(cfg) for cfg, _ in cases)], text=True)
    for line, (_, settings) in zip(printed.splitlines(), cases, strict=True):
        official, ours = json.loads(line), score(tmp_path, shards=3, **settings).metrics
        assert 0 < official["AP/DOG"] < 1
        assert {name: ours[name] for name in official} == pytest.approx(official, abs=1e-9, rel=0)

    *ours, _ = evaluate(*tables(tmp_path), DetectionCfg(dataset_dir=tmp_path / "val"))
    for name, boxes in zip(("dts", "gts"), ours, strict=True):
        official = pd.read_parquet(tmp_path / f"outcomes/{name}.parquet")
        scored = ~official["category"].isin(["ANIMAL", "bus"])
        boxes = boxes.rename(columns=str)
        pd.testing.assert_frame_equal(boxes[scored], official[scored], atol=1e-9, check_dtype=False)

"""`highbeam slice`: what it reads again, and what it keeps."""

import polars as pl
import pytest

import highbeam
from highbeam.protocols.boxes import Boxes
from highbeam.schemas.checks import Check
from tests.detection.warehouse_runs import FOUND, TRUTH

pytestmark = pytest.mark.filterwarnings("ignore::highbeam.HighbeamWarning")


def evaluate(folder, **settings):
    TRUTH.write_parquet(truth := folder / "truth.parquet")
    FOUND.write_parquet(predictions := folder / "found.parquet")
    inputs = {"truth": truth, "predictions": predictions, "settings": settings}
    return highbeam.evaluate("boxes", **inputs, output=folder / "run", name="model")


def tagged(run):
    return {each for each in run.slices()["slice"] if not each.startswith(("scene", "distance"))}


def failed(run):
    return {each.name for each in run.checks() if not each.passed}


def test_tags_that_were_edited_in_place_replace_the_stored_ones(tmp_path):
    (tags := tmp_path / "tags.csv").write_text("scene,road,wet\nshift-01,a,yes\n")
    run = evaluate(tmp_path, sample_tags=str(tags))
    assert (tagged(run), "untagged_sample" in failed(run)) == ({"road=a", "wet"}, True)

    TRUTH.select("scene", road=pl.lit("b")).unique().write_csv(tags)
    edited = highbeam.reslice(run, output=tmp_path / "edited")
    assert (tagged(edited), failed(edited)) == ({"road=b"}, failed(run) - {"untagged_sample"})
    assert edited.manifest.inputs["sample_tags"] != run.manifest.inputs["sample_tags"]
    assert (edited.name, edited.metrics) == ("model", run.metrics)
    assert edited.matches().equals(run.matches())

    tags.unlink()
    kept = highbeam.reslice(run, output=tmp_path / "kept")
    assert (tagged(kept), failed(kept)) == (tagged(run), failed(run))
    bare = highbeam.reslice(run, output=tmp_path / "bare", settings={"sample_tags": None})
    assert (tagged(bare), "sample_tags" in bare.manifest.inputs) == (set(), False)

    with pytest.raises(highbeam.InputError, match="missing_samples decides the matches"):
        highbeam.reslice(run, output=tmp_path / "no", settings={"missing_samples": "skip"})


@pytest.fixture
def mistaken(monkeypatch):
    check = Check("upside_down", "mistake", "boxes are upside down", "Turn them.")
    monkeypatch.setattr(Boxes, "check_totals", lambda *_: [check.found(["a box"], examined=1)])


@pytest.mark.usefixtures("mistaken")
def test_an_accepted_mistake_stays_accepted_and_blocks_once_it_is_not(tmp_path):
    run = evaluate(tmp_path, accept="upside_down")
    again = highbeam.reslice(run, output=tmp_path / "again", settings={"at_score": 0.5})
    assert [each.name for each in again.checks() if each.accepted] == ["upside_down"]
    with pytest.raises(highbeam.QualityError, match=r"accept=\[upside_down\]"):
        highbeam.reslice(run, output=tmp_path / "strict", settings={"accept": []})


@pytest.mark.usefixtures("mistaken")
def test_a_mistake_beside_an_official_figure_stands_until_it_is_accepted(tmp_path, monkeypatch):
    monkeypatch.setattr(Boxes, "official", True)
    run = evaluate(tmp_path)
    again = highbeam.reslice(run, output=tmp_path / "again")
    assert again.mistakes() == run.mistakes() != []
    meant = highbeam.reslice(again, output=tmp_path / "meant", settings={"accept": "upside_down"})
    assert [each.remedy for each in meant.checks() if each.accepted] == ["Turn them."]
    assert meant.mistakes() == []

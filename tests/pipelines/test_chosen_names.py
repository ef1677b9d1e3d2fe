"""Names that users choose are only names: any of them gives the figures that plain ones give."""

import datetime
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import highbeam
from highbeam.pipelines.nightly import run_nightly
from tests.nights import CARS, Site

# What a file system, a pattern, a template, a query or a page would take for something else.
PIECES = [*"^$*?[]{}()%+=/\\.,;:'\"<>&|#@~-_ aZ07éß車🚗", "..", "%2F", "{}", "[/b]", "^.*$", "null"]
SHORT = st.lists(st.sampled_from(PIECES), min_size=1, max_size=5).map("".join)
NAMES = st.one_of(SHORT, SHORT, SHORT.map(lambda name: name * 300)).filter(lambda n: n == n.strip())
PAIRS = st.lists(NAMES, min_size=2, max_size=2, unique=True)
LONG = ["車" * 29 + "a", "車" * 29 + "b"]
TAGS = NAMES.filter(lambda name: not set(name) & set("=*^"))  # These are refused by name.
MODELS = st.lists(NAMES.map(lambda name: name[:64]), min_size=2, max_size=2, unique_by=str.casefold)

several = settings(max_examples=20, phases=[Phase.generate])


def write_tables(folder, classes, samples, scenes):
    """One label of each class in each sample. The last is missed, so the APs are 1 and 1/2."""
    rows = [
        {"sample": sample, "scene": scene, "class": name, "x": 10.0 * place}
        for sample, scene in zip(samples, scenes, strict=True)
        for place, name in enumerate(classes)
    ]
    sizes = dict.fromkeys(["dx", "dy", "dz", "width", "length", "height"], 2.0)
    labels = pl.DataFrame(rows).with_columns(y=0.0, z=0.0, yaw=0.0, ego_x=0.0, ego_y=0.0, **sizes)
    labels.write_parquet(truth := folder / "truth.parquet")
    labels.head(3).with_columns(score=0.9).write_csv(predictions := folder / "found.csv")
    return {"truth": truth, "predictions": predictions, "output": folder / "run"}


def assert_kept(run, classes, samples, scenes):
    labels = run.matches().filter(kind="label").select("class", "sample")
    assert sorted(labels.rows()) == sorted((name, each) for name in classes for each in samples)
    assert dict(run.samples().select("sample", "scene").rows()) == dict(
        zip(samples, scenes, strict=True)
    )
    comparison = highbeam.compare(run, run, output=f"{run.path}-compared", replicates=100)
    assert comparison.changes["change"].abs().max() == 0


def boxes_keep_their_names(classes, samples, scenes):
    with TemporaryDirectory() as folder:
        run = highbeam.evaluate("boxes", **write_tables(Path(folder), classes, samples, scenes))

        assert run.metrics["mAP@0.5"] == 0.75
        assert_kept(run, classes, samples, scenes)


def nuscenes_keeps_its_names(classes, samples, scenes, tag, values):
    with TemporaryDirectory() as folder:
        places = write_tables(Path(folder), classes, samples, scenes)
        pl.DataFrame({"sample": samples, f"t{tag}": values}).write_csv(tags := f"{folder}/tags.csv")
        own = {"class_range": dict.fromkeys(classes, 50), "sample_tags": tags}

        run = highbeam.evaluate("nuscenes", **places, settings=own)

        assert run.metrics["map"] == pytest.approx((1 + 40 / 90) / 2)
        assert_kept(run, classes, samples, scenes)
        slices = set(pl.read_parquet(f"{run.path}/slices.parquet")["slice"])
        assert {f"t{tag.lower()}={value}" for value in values} <= slices


def models_keep_their_names(models):
    with TemporaryDirectory() as folder:
        site = Site(Path(folder), models, predictions="{date}.csv")
        for day, found in {2: 100, 3: 60}.items():
            CARS.sort("x", "sample").head(found).with_columns(score=0.9).write_csv(
                f"{folder}/2026-03-0{day}.csv"
            )
            run_nightly(str(site.config), datetime.date(2026, 3, day), lambda _: None)

        for model in models:
            assert site.history(model) == {2: ("baseline", None), 3: ("failed", 2)}


def test_long_classes_and_names_that_look_like_patterns():
    boxes_keep_their_names(LONG, ["x^", "^x$"], ["*", "^.*$"])
    nuscenes_keeps_its_names(LONG, ["x^", "^x$"], ["*", "^.*$"], "{}", ["[/b]", "^a$"])


def test_models_whose_names_are_too_long_for_a_folder():
    models_keep_their_names(["🚗" * 63 + "a", "🚗" * 63 + "b"])


@pytest.mark.slow
@several
@given(PAIRS, PAIRS, PAIRS)
def test_any_names_of_boxes(classes, samples, scenes):
    boxes_keep_their_names(classes, samples, scenes)


@pytest.mark.slow
@several
@given(PAIRS, PAIRS, PAIRS, TAGS, PAIRS)
def test_any_names_in_nuscenes(classes, samples, scenes, tag, values):
    nuscenes_keeps_its_names(classes, samples, scenes, tag, values)


@pytest.mark.slow
@settings(several, max_examples=8)
@given(MODELS)
def test_any_names_of_models(models):
    models_keep_their_names(models)

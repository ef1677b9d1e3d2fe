"""What the sections of a box benchmark's pages say."""

import json

import polars as pl

from highbeam.detection.report import changed_labels
from tests.oriented_boxes import box, table

BY_DISTANCE = {"criterion": "center_distance", "thresholds": [1], "shards": 1}


def item(run, title):
    items = (each for section in run.scores.sections for each in section.items)
    return next(each for each in items if each.title.startswith(title))


def test_fixing_the_misses_of_a_class_that_was_wholly_missed_gains_everything(score):
    run = score(table([box(), box(x=9.0)]), table([box(x=50.0, score=1.0)], scored=True))
    (diagnosis,) = json.loads(run.scores.files["diagnosis.json"]).values()
    assert {kind: gain for kind, gain in diagnosis["ap_gain"].items() if gain} == {"missed": 1}


def test_a_label_that_another_class_was_predicted_on_leaves_the_other_misses_their_share(score):
    truth = table([box(x=9.0 * n) for n in range(4)])
    run = score(truth, table([box(score=1.0) | {"class": "other"}], scored=True))
    gains = json.loads(run.scores.files["diagnosis.json"])[truth["class"][0]]["ap_gain"]
    assert (gains["missed"], gains["wrong_class"]) == (0.75, 0.25)


def test_only_a_box_with_no_label_near_it_is_in_the_row_no_label(score):
    found = [box(x=x, score=0.9) for x in (0.0, 0.1, 0.2, 0.3, 10.5, 10.6, 50.0)]
    found = table([*found, box(x=60.0, score=0.1)], scored=True)
    run = score(table([box(), box(x=9.0)]), found, **BY_DISTANCE)
    own, *others = item(run, "Confusion").rows
    assert own[1:] == [1, 1]
    assert [row[:2] for row in others] == [
        ["a label, twice", 3],
        ["near a label", 2],
        ["no label", 1],
    ]


def test_every_page_has_the_thresholds_that_at_precision_would_give(score):
    plain, asked = score(), score(at_precision=[0.5, 0.8, 0.9, 0.95, 0.99]).metrics
    assert not any("_at_" in name for name in plain.metrics)
    rows = item(plain, "Thresholds for a precision").rows
    assert len(rows) == 4
    for name, *cells in rows:
        percents = (50, 80, 90, 95, 99)
        assert cells == [
            asked[f"{k}_at_p{p}_{name}"] for p in percents for k in ("score", "recall")
        ]


def test_a_lost_label_is_drawn_with_its_misplaced_prediction_and_cuts_are_stated(
    score, monkeypatch
):
    truth = table([box(sample=name) for name in "abc"])
    found = [box(sample=s, x=x, score=p) for s in "abc" for x, p in ((1.5, 0.1), (5.0, 0.2))]
    run = score(truth, table(found, scored=True), **BY_DISTANCE)
    lost = run.records.filter(kind="label").with_columns(outcome=pl.lit("lost"))
    monkeypatch.setattr(changed_labels, "_MOST_LABELS", 2)
    monkeypatch.setattr(changed_labels, "_WHOLE_SAMPLES", 1)
    stored = {"Candidate": (run.records.lazy(), run.totals.samples)}
    explorer = changed_labels.explore_labels(run.benchmark, lost, stored)
    assert explorer.unlisted == 1
    assert {sample: view.cropped for sample, (view,) in explorer.views.items()} == {
        "a": False,
        "b": True,
    }
    for (view,) in explorer.views.values():
        assert [(each.kind, each.forward_m) for each in view.boxes] == [
            ("missed", 0),
            ("false positive", 1.5),
        ]


def test_a_run_with_poses_and_no_error_has_no_worst_samples(score):
    truth = table([box()]).with_columns(ego_x=1.0, ego_y=0.0, ego_yaw=0.5)
    run = score(truth, table([box(score=1.0)], scored=True))
    assert (run.scores.sections[-1].title, run.scores.sections[-1].items) == ("Worst samples", [])

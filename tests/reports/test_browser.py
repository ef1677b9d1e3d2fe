"""The reports as a browser shows them. Screenshots stay in each test's temporary folder."""

import json
import re

import polars as pl
import pytest

import highbeam
from highbeam.reports.html import render_page
from highbeam.schemas import display
from highbeam.schemas.display import (
    Box,
    Chart,
    Figure,
    Notice,
    Page,
    Section,
    Series,
    Table,
    TopView,
)
from tests.driving import collision, record, write_results
from tests.nights import CARS, Site
from tests.small_inputs import INPUTS

pytestmark = pytest.mark.browser

EACH_LEGEND = """[...document.querySelectorAll(".line .legend")].map((legend) =>
    [...legend.querySelectorAll("button")].map((e) =>
        getComputedStyle(e, "::before").backgroundColor))"""


@pytest.mark.parametrize("benchmark", INPUTS)
def test_the_page_of_each_benchmark(visit, data, tmp_path, benchmark):
    inputs = INPUTS[benchmark](tmp_path, data)
    run = highbeam.evaluate(benchmark, **inputs, output=tmp_path / "run", name="Model é")
    page = visit(tmp_path / "run")
    assert page.inner_text("h1") == "Model é"
    assert run.manifest.created[:10] in page.inner_text("h1 + .note")
    if benchmark == "kitti":
        assert page.locator(".plan svg .missed").count() > 0
    if benchmark == "nuscenes-planning":
        assert page.locator(".plan svg .struck").count() > 0
    if benchmark == "nuscenes-tracking":
        assert page.locator(".plan svg .switch").count() > 0
        assert page.locator(".card:has-text('The same over time') .area i").count() > 0
    if benchmark in ("nuscenes-tracking", "tracks"):
        assert page.evaluate(
            f"{EACH_LEGEND}.every((tones) => new Set(tones).size === tones.length)"
        )
        crosses = page.locator(".area .cross").evaluate_all("all => all.map(e => e.style.bottom)")
        assert crosses
        assert all(float(each.rstrip("%")) > 100 for each in crosses)
    if benchmark == "kitti":
        assert "hard difficulty" in page.inner_text("section:has(h2:text('Worst samples')) .note")
    if benchmark == "waymo":
        assert page.locator("h3", has_text="APH at level 2 by class and distance").count() == 1
    explained = " ".join(page.locator(".terms dt").all_text_contents())
    headings = " ".join(page.locator("#section-1 th, .figures span").all_text_contents())
    for term in re.findall(r"\b(?:m?[A-Z]{2,5}|[A-Z][a-z]+[A-Z]\w*)\b", headings):
        assert term in explained or term == "RECALL"
    assert not re.search(r"-0\.0+\b|<class>|CLASS", page.inner_text("main"))


def test_a_study_names_what_broke(visit, command, tmp_path):
    crashes = {"clean": 0, "latency_100ms": 2, "latency_200ms": 5, "gps_5m": 1}
    for name, count in crashes.items():
        routes = [*map(collision, range(count)), *map(record, range(count, 10))]
        write_results(tmp_path / f"{name}.json", *routes)
    study = {"models": {"m": {n: f"{n}.json" for n in crashes}}, "settings": {"routes": 10}}
    (path := tmp_path / "study.yaml").write_text(json.dumps(study))
    assert command("study", path, "--output", tmp_path / "study").status == 0
    assert "collisions_vehicle" in visit(tmp_path / "study").text_content("main")


def test_nights_lead_to_their_pages_and_back(visit, command, tmp_path):
    gates = [{"metric": "mAP@0.5", "slice": "distance=*", "max_regression": 0.05}]
    site = Site(tmp_path / "site", models=["lidar", "caméra #2"], gates=gates)
    for day, found in {2: 100, 3: 40, 4: None}.items():
        if found:
            site.deliver(day, found)
        site.deliver(day, 70 + day, "caméra #2")
        command(*site.arguments(day))
    page = visit(site.output)
    assert "lidar failed a gate on 2026-03-03" in page.inner_text("main")
    trend = page.locator(".card", has=page.locator("h3", has_text="mAP@0.5 in distance=40+"))
    assert trend.locator(".legend li").all_inner_texts() == ["caméra #2", "lidar"]
    page.locator(".notice").get_by_role("link", name="The comparison of 2026-03-03").click()
    assert "lidar failed a gate" in page.inner_text(".verdict")
    page.go_back()
    page.locator("tr.bad", has_text="2026-03-03").get_by_role("link", name="run").click()
    assert page.inner_text("h1") == "lidar, 2026-03-03"
    assert page.locator(".verdict").get_attribute("class") == "verdict bad"
    page.get_by_role("link", name="This night's comparison").click()
    page.get_by_role("link", name="All nights").click()
    assert page.inner_text("h1") == "Nightly evaluations"
    (comparison,) = site.output.glob("runs/lidar/*/*/comparison")
    visit(comparison)
    visit(comparison.parent / "run")


def test_a_failed_gate_leads_to_its_slice_and_its_lost_labels(visit, tmp_path):
    name = pl.when(pl.col("x") % 20 == 0).then(pl.lit("car")).otherwise(pl.lit("pallet"))
    truth, is_car = CARS.with_columns(name.alias("class")), pl.col("class") == "car"
    gaps = {"old": ~is_car & (pl.col("x") > 20), "new": is_car & (pl.col("x") == 40)}
    for run, missed in gaps.items():
        found = truth.filter(~missed).with_columns(score=0.9 if run == "old" else 0.5)
        settings = {"at_precision": [0.9]}
        highbeam.evaluate(
            "boxes", truth=truth, predictions=found, output=tmp_path / run, settings=settings
        )
    gates = [{"metric": "AP/car@0.5", "slice": "distance=40+", "max_regression": 0.05}]
    highbeam.compare(tmp_path / "old", tmp_path / "new", output=tmp_path / "c", gates=gates)
    page = visit(tmp_path / "c")
    assert "Failed: AP/car@0.5 in distance=40+" in page.inner_text(".verdict")
    assert "distance=40+" in page.inner_text(".card:has-text('Slices that failed a gate') td")
    assert "change: lost; class: car; distance, m: 40" in page.inner_text("figcaption")
    assert "score_at_p90" not in page.inner_text(".card:has(h3:text('Clearly worse'))")
    thresholds = visit(tmp_path / "new").locator(".card:has-text('Thresholds for a precision')")
    assert "score at 90%" in thresholds.inner_text()


def test_pages_without_intervals_say_why_and_speak_of_none(visit, tmp_path):
    truth = CARS.head(20)
    for name, count in {"a": 9, "b": 4}.items():
        found = truth.filter(pl.col("x") < 10 * count).with_columns(score=0.9)
        highbeam.evaluate("boxes", truth=truth, predictions=found, output=tmp_path / name)
    runs = tmp_path / "a", tmp_path / "b"
    highbeam.rank(runs, output=tmp_path / "ranking")
    highbeam.compare(*runs, output=tmp_path / "comparison")
    for page in map(visit, (tmp_path / "ranking", tmp_path / "comparison")):
        assert "too few scenes for an interval" in page.inner_text(".verdict")
        assert not re.search("bootstrap|Whiskers|cannot be told", page.inner_text("main"))


def test_the_demo_shows_what_broke(visit, command, tmp_path):
    demo = tmp_path / "demo"
    assert command("demo", "--output", demo).status == 0
    run = visit(demo / "candidate")
    curve = run.locator(".card", has=run.locator("h3", has_text="Within 2 m"))
    curve.locator(".area").press("ArrowRight")
    assert "score 0." in curve.locator("output").inner_text() or "score 1." in curve.inner_text()
    assert run.locator(".plan svg .vehicle").count() == 6
    assert run.locator(":is(a, button, summary, [tabindex]):not([tabindex='-1'])").count() < 70
    for width in (1280, 390):
        run.set_viewport_size({"width": width, "height": 900})
        run.get_by_role("link", name="Diagnosis").click()
        menu, heading = (
            run.locator(each).bounding_box() for each in ("nav", "h2:text('Diagnosis')")
        )
        assert heading["y"] >= max(menu["y"] + menu["height"], 0)

    page = visit(demo / "comparison")
    assert "night" in page.inner_text(".verdict")
    for card in page.locator(".figures :is(.good, .bad)").all():
        assert ("better" if "good" in card.get_attribute("class") else "worse") in card.inner_text()
    explorer = page.locator(".explorer")
    for name, value in {
        "change": "lost",
        "class": "car",
        "slice": "night",
        "distance": "10-20 m",
    }.items():
        explorer.locator("label", has_text=f"{name} all").locator("select").select_option(value)
    explorer.get_by_role("button", name="distance, m").click()
    rows = [row.split("\t") for row in explorer.locator("tbody tr").all_inner_texts()]
    distances = [float(row[2]) for row in rows]
    assert {row[1] for row in rows} == {"car"}
    assert 10 <= distances[0] < distances[-1] <= 20
    assert distances == sorted(distances)
    explorer.locator("tbody tr").nth(3).click()
    assert explorer.locator("h4").all_inner_texts() == ["Baseline", "Candidate"]
    label = f"car, row {rows[3][-1]}"
    for side, kind in enumerate(["found", "missed"]):
        plan, texts = explorer.locator(".plan").nth(side), []
        for shape in plan.locator(f"svg .{kind}").all():
            shape.dispatch_event("pointerenter")
            texts.append(plan.locator("output").inner_text())
        assert any(text.startswith(f"{kind}: {label}") for text in texts)
    explorer.get_by_role("button", name="Copy the sample token").click()
    assert page.evaluate("navigator.clipboard.readText()") == rows[3][-2]

    highbeam.rank(
        [demo / "baseline", demo / "candidate"],
        metric=["nds", "map_*"],
        output=tmp_path / "ranking",
    )
    ranking = visit(tmp_path / "ranking")
    assert "is first" in ranking.inner_text(".verdict")
    assert ranking.locator(".card:has-text('Models by metrics') td.bold").count() == 11


@pytest.mark.parametrize(
    "text",
    [
        '</script><img src=x> <a href="x">a</a>',
        "<b>a</b><br>&amp; {{ 1 }} $x$ <!--<script>",
        "__proto__",
    ],
)
def test_users_text_stays_text(visit, tmp_path, text):
    named = [Series(name, [text, "b", "c"], [1.0, 2.0, 3.0]) for name in (text, "other")]
    charts = [Chart(text, kind, text, text, named) for kind in ("line", "bar", "heatmap")]
    plan = TopView(text, [Box("missed", 5, 0, 4, 2, 0, text)], text)
    entry = display.Entry([text, text], [[text]], text, (5, 0))
    explorer = display.Explorer(text, [text, text], [text], [entry], {text: [plan]})
    items = [Table(text, [text], [[text]]), *charts, plan, explorer]
    notices, figures = [Notice(text, [text], text)], [Figure(text, text, text)]
    report = Page(text, text, "good", text, notices, figures, [Section(text, items, text)])
    (tmp_path / "report.html").write_bytes(render_page(report))
    page = visit(tmp_path)
    assert page.title() == page.inner_text("td") == page.inner_text(".notice li") == text
    assert page.inner_text(".bars .name") == page.inner_text(".explorer code") == text
    assert page.inner_text(".explorer h4") == page.inner_text(".legend li") == text
    assert page.locator("main :is(img, a, br)").count() == 0


@pytest.mark.parametrize(
    ("cut", "count", "zoom"),
    [
        (False, "1 to 1 of 1", "Show the whole sample"),
        (
            True,
            "1 to 1 of 1 listed. Not listed, and not filtered: 1 more.",
            "Show all that is drawn",
        ),
    ],
)
def test_a_cut_list_and_a_cropped_sample_do_not_look_whole(visit, tmp_path, cut, count, zoom):
    plan = TopView("Candidate", [Box("missed", 5, 0, 4, 2, 0, "car")], cropped=cut)
    entries = [display.Entry(["lost"], [["car"]], "a", (5, 0))]
    explorer = display.Explorer(
        "Labels", ["change"], ["class"], entries, {"a": [plan]}, "", int(cut)
    )
    report = Page("Title", "", "good", "", [], [], [Section("Labels", [explorer])])
    (tmp_path / "report.html").write_bytes(render_page(report))
    page = visit(tmp_path)
    assert page.locator(".explorer .controls output").inner_text() == count
    assert page.inner_text(".explorer .zoom") == zoom

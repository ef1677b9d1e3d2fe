"""The pages' controls, by pointer and by keyboard, on a desktop and on a phone."""

import pytest

from highbeam.reports.html import render_page
from highbeam.schemas.display import (
    Box,
    Chart,
    Entry,
    Explorer,
    Page,
    Section,
    Series,
    Table,
    TopView,
)

pytestmark = pytest.mark.browser

PHONE = {"width": 390, "height": 700}
BOXES = [Box("missed", 40, 0, 4, 2, 0, "a car"), Box("found", -40, 9, 1, 1, 0, "a cone")]
LINES = [Series(name, [0.0, 1.0], [top, 0.0]) for name, top in {"car": 1.0, "bus": 0.5}.items()]


@pytest.fixture
def show(visit, tmp_path):
    def show(*items):
        page = Page("Title", "Verdict", "good", sections=[Section("Section", items)])
        (tmp_path / "report.html").write_bytes(render_page(page))
        return visit(tmp_path)

    return show


@pytest.fixture
def labels(show):
    rows = [("lost", "car", "a"), ("gained", "bus", "b")]
    entries = [Entry([how, name], [[how], [name]], sample, (40, 0)) for how, name, sample in rows]
    views = {each: [TopView(run, BOXES) for run in ("Baseline", "Candidate")] for each in "ab"}
    return show(Explorer("Labels", ["change", "class"], ["change", "class"], entries, views))


def side(drawing):
    return float(drawing.get_attribute("viewBox").split()[2])


def test_the_picture_is_always_of_a_label_that_the_filters_let_through(labels):
    change, of_class = labels.locator("select").all()
    of_class.select_option("bus")
    assert "change: gained; class: bus" in labels.inner_text("figcaption")
    labels.get_by_role("button", name="Copy the sample token").click()
    assert labels.evaluate("navigator.clipboard.readText()") == "b"
    change.select_option("lost")
    assert labels.inner_text(".stage") == "No listed label fits these filters."


def test_the_focus_follows_the_chosen_label_to_its_picture(labels):
    labels.set_viewport_size({"width": 1280, "height": 500})
    labels.locator("tbody button").first.press("Enter")
    labels.keyboard.press("Enter")
    assert labels.inner_text("code") == "b"
    assert "bus" in labels.inner_text("tr.current")
    assert 0 <= labels.locator(":focus").bounding_box()["y"] < 500


def test_a_table_says_so_whenever_it_hides_rows(show):
    page = show(*(Table("Gates", ["why"], [["two\nlines"]] * count) for count in (2, 18)))
    assert [each.is_visible() for each in page.locator(".more").all()] == [False, True]


def test_after_back_the_list_is_what_the_menus_say(labels):
    labels.locator("select").last.select_option("bus")
    labels.goto("about:blank")
    labels.go_back()
    labels.wait_for_function(
        """document.querySelectorAll("tbody tr").length
            === (document.querySelectorAll("select")[1].value ? 1 : 2)""",
        timeout=5000,
    )
    assert labels.inner_text("code") == (
        "b" if labels.locator("select").last.input_value() else "a"
    )


def test_two_drawings_of_a_sample_zoom_together(labels):
    baseline, candidate = labels.locator(".plan svg").all()
    near = side(candidate)
    baseline.press("+")
    assert side(candidate) == near / 2
    labels.get_by_role("button", name="Show the whole sample").click()
    assert side(baseline) == side(candidate) > 80


def test_a_drawing_is_read_zoomed_and_moved_by_keyboard_and_pointer(show):
    page = show(TopView("Sample", BOXES))
    drawing, readout = page.locator(".plan svg"), page.locator(".plan output")
    whole = side(drawing)
    page.locator(".legend button").first.press("Tab")
    for key in ("ArrowRight", "+", "+", "ArrowRight"):
        page.keyboard.press(key)
    assert readout.inner_text() == "found: a cone"
    assert side(drawing) == whole / 4
    frame, cone = drawing.bounding_box(), drawing.locator(".found").bounding_box()
    assert frame["y"] < cone["y"] < frame["y"] + frame["height"]
    page.keyboard.press("Shift+ArrowUp")
    assert (moved := drawing.locator(".found").bounding_box())["y"] > cone["y"]
    drawing.drag_to(drawing, source_position={"x": 20, "y": 20}, target_position={"x": 70, "y": 20})
    assert drawing.locator(".found").bounding_box()["x"] == pytest.approx(moved["x"] + 50, abs=2)
    page.get_by_role("button", name="Reset").click()
    assert side(drawing) == whole


@pytest.mark.parametrize("kind", ["line", "bar"])
def test_a_legend_isolates_a_class(show, kind):
    page = show(Chart("Chart", kind, "recall", "precision", LINES))

    def opacities():
        marks = page.locator("svg g, .track")
        return marks.evaluate_all("all => all.slice(0, 2).map(e => getComputedStyle(e).opacity)")

    page.get_by_role("button", name="car").press("ArrowRight")
    page.keyboard.press("Enter")
    assert opacities() == ["0.1", "1"]
    if kind == "line":
        page.locator(".area").press("ArrowRight")
        assert page.inner_text("output") == "bus: recall 0, precision 0.5"
    page.get_by_role("button", name="bus").click()
    assert opacities() == ["1", "1"]


@pytest.mark.parametrize("screen", [PHONE, {"width": 1280, "height": 600}])
def test_the_readout_of_what_has_the_focus_is_on_the_screen(show, screen):
    page = show(*[Chart("Chart", "line", "x", "y", LINES), TopView("Sample", BOXES)] * 3)
    page.set_viewport_size(screen)
    for key in ("Tab", "Shift+Tab"):
        read = 0
        for _ in range(14):
            page.keyboard.press(key)
            if page.locator(":is(.area, svg):focus").count():
                page.keyboard.press("ArrowRight")
                readout = page.locator(".chart:focus-within output").bounding_box()
                assert 0 <= readout["y"] < screen["height"] - readout["height"]
                read += 1
        assert read >= 5


@pytest.mark.parametrize("reason", ["worse by 0.3207 (0.9253 to 0.6047)", "a longer reason " * 9])
def test_a_phone_shows_reasons_whole_and_what_tells_rows_apart(show, reason):
    gates = Table("Gates", ["outcome", "metric", "why"], [["failed", "AP/pedestrian@0.5", reason]])
    rows = [["Car", metric, *[0.5] * 8] for metric in ("BEV", "3D")]
    page = show(gates, Table("AP", ["class", "metric", *"abcdefgh"], rows))
    page.set_viewport_size(PHONE)
    why = page.get_by_text(reason.strip()).bounding_box()
    assert 0 < why["x"] < why["x"] + why["width"] < PHONE["width"]
    wide = page.locator(".scroll").last
    wide.evaluate("e => e.scrollLeft = e.scrollWidth")
    pinned = wide.locator("tbody td:first-child")
    assert pinned.first.bounding_box()["x"] > 0
    shown = pinned.evaluate_all("all => all.map(e => getComputedStyle(e, '::after').content)")
    assert ["BEV" in shown[0], "3D" in shown[1]] == [True, True]

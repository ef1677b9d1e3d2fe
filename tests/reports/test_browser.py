"""The reports as a browser shows them. Screenshots stay in each test's temporary folder."""

import shutil

import pytest

from highbeam.reports.html import render_page
from highbeam.schemas.display import Chart, Figure, Notice, Page, Section, Series, Table
from tests.nights import Site

pytestmark = pytest.mark.browser

# Chromium's own services would otherwise call out as it starts.
OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
MARKS = ".scatterlayer .js-line, .scatterlayer .point, .barlayer .point, .heatmaplayer image"


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    found = filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"]))
    path = next(found, None)
    assert path, "There is no Chromium on PATH."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=OFFLINE)


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a report, and requires every chart drawn, no console error and no request."""
    context = browser.new_context(offline=True, viewport={"width": 1280, "height": 900})
    context.set_default_timeout(120_000)

    def visit(path):
        page, faults, requests = context.new_page(), [], []
        page.on("console", lambda said: said.type == "error" and faults.append(said.text))
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(path.as_uri())
        charts = page.locator(".chart").all()
        assert charts
        page.wait_for_selector(f"body[data-drawn='{len(charts)}']")
        page.screenshot(path=tmp_path / f"{len(context.pages)}.png", full_page=True)
        assert [n for n, chart in enumerate(charts) if not chart.locator(MARKS).count()] == []
        assert faults == []
        assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        return page

    yield visit
    context.close()


def test_the_history_leads_to_the_comparison_and_the_run(visit, command, tmp_path):
    site = Site(tmp_path / "site", models=["lidar", "caméra #2"])
    for day, found in {2: 100, 3: 60}.items():
        site.deliver(day, found)
        site.deliver(day, 70 + day, "caméra #2")
        command(*site.arguments(day))
    page = visit(site.output / "report.html")
    assert "lidar failed a gate" in page.inner_text(".verdict.bad")
    (comparison,) = site.output.glob("runs/lidar/*/*/comparison")
    assert "gate" in visit(comparison / "report.html").inner_text(".verdict.bad")
    assert "checks" in visit(comparison.parent / "run" / "report.html").inner_text(".verdict")
    page.get_by_text("caméra #2: comparison").click()
    assert "bad" not in page.get_attribute(".verdict", "class")


def test_the_demos_reports_are_drawn(visit, command, tmp_path):
    assert command("demo", "--output", tmp_path / "demo").status == 0
    run = visit(tmp_path / "demo" / "candidate" / "report.html")
    assert {"Slices", "Diagnosis", "Filter funnel"} <= set(run.locator("h2").all_inner_texts())
    assert {"labels", "hits", "misses"} <= set(run.locator(".legendtext").all_text_contents())
    assert "NDS" in visit(tmp_path / "demo" / "comparison" / "report.html").inner_text(".verdict")


@pytest.mark.parametrize(
    "text",
    ['</script><img src=x> <a href="x">a</a>', "<b>a</b><br>&amp; %{y} {{ 1 }} $x$ <!--<script>"],
)
def test_users_text_stays_text(visit, tmp_path, text):
    named = [Series(name, [text, "b", "c"], [1.0, 2.0, 3.0]) for name in (text, "other")]
    outlines = [Series(name, [0, 1, 1], [0, 0, 1]) for name in (text, "misses")]
    charts = [Chart(text, kind, text, text, named) for kind in ("line", "bar", "heatmap", "radar")]
    items = [Table(text, [text], [[text]]), *charts, Chart(text, "plan", text, text, outlines)]
    notices, figures = [Notice(text, [text], text)], [Figure(text, text, text)]
    report = Page(text, text, "good", text, notices, figures, [Section(text, items, text)])
    (tmp_path / "report.html").write_bytes(render_page(report))
    page = visit(tmp_path / "report.html")
    assert page.title() == page.inner_text("td") == page.inner_text(".notice li") == text
    assert set(page.locator(".legendtext").all_text_contents()) == {text, "other", "misses"}
    assert page.locator(".xtick text, .ytick text").all_text_contents().count(text) == 4
    assert set(page.locator(".xtitle, .ytitle").all_text_contents()) == {text}
    assert page.locator("main :is(img, .main-svg a, .main-svg tspan)").count() == 0

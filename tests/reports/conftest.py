import shutil

import pytest

# Chromium's own services would otherwise call out as it starts.
OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
SCREENS = [(390, "light"), (390, "dark"), (1280, "dark"), (1280, "light")]
SMALLEST_TEXT = """Math.min(...[...document.querySelectorAll("main *:not(script)")]
    .map((node) => parseFloat(getComputedStyle(node).fontSize)))"""


@pytest.fixture(scope="package")
def browser():
    from playwright.sync_api import sync_playwright

    found = filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"]))
    path = next(found, None)
    assert path, "There is no Chromium on PATH."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=OFFLINE)


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a folder's report on every screen, and requires what holds for all pages."""
    from axe_playwright_python.sync_playwright import Axe

    context = browser.new_context(offline=True, permissions=["clipboard-read", "clipboard-write"])
    context.set_default_timeout(120_000)
    faults = []

    def visit(folder):
        page, path, requests = context.new_page(), folder / "report.html", []
        page.on("console", lambda said: said.type == "error" and faults.append(said.text))
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(path.as_uri())
        for width, theme in SCREENS:
            page.set_viewport_size({"width": width, "height": 900})
            page.emulate_media(color_scheme=theme)
            page.screenshot(
                path=tmp_path / f"{len(context.pages)}-{width}-{theme}.png", full_page=True
            )
            assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
            assert page.evaluate(SMALLEST_TEXT) >= 11
            found = Axe().run(page).response["violations"]
            serious = [each for each in found if each["impact"] in ("serious", "critical")]
            assert [(each["id"], each["nodes"][0]["html"]) for each in serious] == []
        assert page.locator(".chart:not(:has(polyline, .track, .heat, .rule))").count() == 0
        assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
        assert path.stat().st_size < 1_500_000
        return page

    yield visit
    context.close()
    assert faults == []

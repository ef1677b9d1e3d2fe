"""Every relative link of the manual leads to a file and a heading, and every page is listed."""

import re
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest

ROOT = Path(__file__).parents[1]
README = ROOT / "README.md"
PAGES = [README, ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]


def prose(page):
    return re.sub(r"(?ms)^ *```.*?^ *```", "", page.read_text(encoding="utf-8"))


def anchors(page):
    """The ids that GitHub gives a page's headings."""
    headings = re.findall(r"(?m)^#+ (.+)$", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def broken_links(page):
    for link in re.findall(r"\]\(([^)\s]+)\)", prose(page)):
        url = urlsplit(link)
        if url.scheme:
            continue
        target = page.parent / unquote(url.path) if url.path else page
        if not target.exists() or (url.fragment and url.fragment not in anchors(target)):
            yield link


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_relative_links_resolve(page):
    assert list(broken_links(page)) == []


def test_the_readme_lists_every_page():
    listed = set(re.findall(r"(?m)^\|.*\]\(([^)#]+)\)", prose(README)))
    assert listed == {page.relative_to(ROOT).as_posix() for page in PAGES if page != README}


def test_a_missing_file_and_a_missing_heading_are_noticed(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "# The `run` folder\n```sh\n# comment\n[code](skipped.md)\n```\n"
        "[a](#the-run-folder) [b](page.md#comment) [c](gone.md) [d](https://example.com)\n"
    )
    assert list(broken_links(page)) == ["page.md#comment", "gone.md"]

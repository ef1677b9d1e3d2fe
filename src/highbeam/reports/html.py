"""A page as one HTML file that opens offline."""

import base64
import re
from collections.abc import Mapping
from functools import cache
from typing import Any
from urllib.parse import quote

import jinja2
import msgspec
from markupsafe import Markup

from highbeam.reports import charts
from highbeam.reports.glossary import terms_of
from highbeam.schemas.display import Chart, Explorer, Page, Table, Tone, format_cell

_HALF_A_PAGE = 70
"""A table or chart that is wider than this many characters takes the page's whole width."""
_BANNER = re.compile(rb"<!--banner-->.*?<!--/banner-->", re.DOTALL)
_OWN_VERDICT = re.compile(rb'(?<=<!--/banner-->\n)<p class="verdict \w+">')


def render_page(page: Page) -> bytes:
    """Every string of `page` is shown as it is."""
    template = _environment().get_template("page.html")
    text = template.render(page=page, terms=terms_of(page), colours=charts.Colours())
    return text.encode(errors="backslashreplace")


def with_banner(page: bytes, text: str, tone: Tone, links: Mapping[str, str]) -> bytes:
    """A rendered page under a verdict that came later, which takes the colour from its own."""
    banner = _environment().get_template("banner.html").render(text=text, tone=tone, links=links)
    page = _BANNER.sub(lambda _: b"<!--banner-->%b<!--/banner-->" % banner.encode(), page, count=1)
    return _OWN_VERDICT.sub(b'<p class="notice neutral">', page, count=1)


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("highbeam.reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        cell=format_cell,
        pick=lambda condition, yes, no: yes if condition else no,
        base64=lambda content: base64.b64encode(content).decode(),
        relative_link=lambda path: "./" + quote(path),
        kind=lambda item: getattr(item, "kind", type(item).__name__.lower()),
        json=_json,
        lines=charts.lines,
        bars=charts.bars,
        heatmap=charts.heatmap,
    )
    environment.tests.update(wide=_is_wide)
    return environment


def _json(value: Any) -> Markup:
    """Escaping `<` keeps any text from ending the script element that holds it."""
    return Markup(msgspec.json.encode(value).decode().replace("<", r"\u003c"))


def _is_wide(item: object) -> bool:
    if isinstance(item, Chart) and item.kind == "heatmap":
        headings = {str(x) for row in item.series for x in row.x}
        names = max((len(row.name) for row in item.series), default=0)
        words = (max(map(len, heading.split(" "))) + 3 for heading in headings)
        return names + sum(words) > _HALF_A_PAGE
    if not isinstance(item, Table):
        return isinstance(item, Explorer)
    rows = [[format_cell(cell, item.decimals) for cell in row] for row in item.rows]
    columns = zip(item.columns, *rows, strict=False)
    return sum(max(map(len, column)) + 3 for column in columns) > _HALF_A_PAGE

"""A page as one HTML file that opens offline."""

import base64
from functools import cache
from importlib import metadata, resources
from pathlib import Path
from urllib.parse import quote

import jinja2
import msgspec
from markupsafe import Markup

from highbeam.reports import charts
from highbeam.schemas.display import Chart, Page, Picture, Table, format_cell

_HALF_A_PAGE = 75
"""In characters of a table."""


def render_page(page: Page) -> bytes:
    """Every string of `page` is shown as it is. The chart library comes along only where needed."""
    items = [item for section in page.sections for item in section.items]
    drawn = [item for item in items if isinstance(item, Chart)]
    colours = charts.Colours()
    figures = msgspec.json.encode([charts.figure(chart, colours) for chart in drawn])
    # Escaping `<` keeps any text from ending the script element that holds the figures.
    data = Markup(figures.decode().replace("<", r"\u003c"))
    text = _template().render(page=page, figures=data if drawn else None)
    return text.encode(errors="backslashreplace") + (_scripts() if drawn else b"")


@cache
def _scripts() -> bytes:
    library = metadata.distribution("plotly").locate_file("plotly/package_data/plotly.min.js")
    drawing = resources.files("highbeam.reports") / "templates" / "draw.js"
    return b"<script>%b</script>\n<script>%b</script>\n" % (
        Path(str(library)).read_bytes(),
        drawing.read_bytes(),
    )


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("highbeam.reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        cell=format_cell,
        alignments=_alignments,
        base64=lambda content: base64.b64encode(content).decode(),
        relative_link=lambda path: "./" + quote(path),
    )
    environment.tests.update(
        table=lambda item: isinstance(item, Table),
        picture=lambda item: isinstance(item, Picture),
        wide=_is_wide,
    )
    return environment.get_template("page.html")


def _is_wide(item: Table | Chart) -> bool:
    if isinstance(item, Chart):
        return charts.is_wide(item)
    rows = [[format_cell(cell, item.decimals) for cell in row] for row in item.rows]
    columns = zip(item.columns, *rows, strict=False)
    return sum(max(map(len, column)) + 3 for column in columns) > _HALF_A_PAGE


def _alignments(table: Table) -> list[str]:
    return [
        "text" if any(isinstance(row[index], str) for row in table.rows) else "number"
        for index in range(len(table.columns))
    ]

"""How a result shows itself in a notebook."""

from collections.abc import Sequence
from html import escape

from highbeam.schemas.display import Table, format_cell


def notebook_html(title: str, tables: Sequence[Table], otherwise: str = "") -> str:
    """Plain tables, which take the notebook's own style. Without any, the text `otherwise`."""
    body = "".join(map(_table, tables)) or f"<pre>{escape(otherwise)}</pre>"
    return f'<div class="tex2jax_ignore mathjax_ignore"><p><b>{escape(title)}</b></p>{body}</div>'


def _table(table: Table) -> str:
    head = "".join(f"<th>{escape(name)}</th>" for name in table.columns)
    rows = (
        "".join(f"<td>{escape(format_cell(cell, table.decimals))}</td>" for cell in row)
        for row in table.rows
    )
    body = "".join(f"<tr>{row}</tr>" for row in rows)
    return f"<table><caption>{escape(table.title)}</caption><tr>{head}</tr>{body}</table>"

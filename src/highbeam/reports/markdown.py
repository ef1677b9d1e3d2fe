"""Text and tables as GitHub-flavoured Markdown."""

import re
from collections.abc import Sequence

from highbeam.schemas.display import Table, format_cell, printable

# An underscore between two letters or digits is never emphasis, and metric names are full of them.
_MARKUP = re.compile(r"[\\`*\[\]<>|&~$#!]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.")


def literal(text: str) -> str:
    """One line that shows as `text`, whatever markup or links it seems to hold."""
    return _MARKUP.sub(r"\\\g<0>", printable(text).replace("\n", " "))


def markdown_table(table: Table, warnings: Sequence[str] = ()) -> str:
    header = list(map(literal, table.columns))
    rows = [[literal(format_cell(cell, table.decimals)) for cell in row] for row in table.rows]
    for line, column in table.bold:
        rows[line][column] = f"**{rows[line][column]}**"
    lines = (f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])
    blocks = [
        f"### {literal(table.title)}",
        "\n".join(lines),
        *map(literal, [table.note, *warnings]),
    ]
    return "\n\n".join(filter(None, blocks))

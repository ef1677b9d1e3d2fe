"""Tables as LaTeX that needs no package."""

import re
import unicodedata
from collections.abc import Sequence

from highbeam.schemas.display import Cell, Table, format_cell, printable

_MATH = {
    "±": "pm",
    "↓": "downarrow",
    "↑": "uparrow",
    "≤": "leq",
    "≥": "geq",
    "≈": "approx",
    "✓": "surd",
    "∞": "infty",
    "λ": "lambda",
    "Λ": "Lambda",
    **{each: unicodedata.name(each).split()[-1].lower() for each in "αβγδεζηθικμνξπρστυφχψω"},
    **{each: unicodedata.name(each).split()[-1].title() for each in "ΓΔΘΞΠΣΦΨΩ"},
}
"""What pdfLaTeX has only in formulas."""
_ESCAPES = str.maketrans(
    {mark: f"\\{mark}" for mark in "&%$#_{}"}
    | {mark: f"{{{mark}}}" for mark in "[*"}  # Either would continue the `\\` of the row before.
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "\n": " "}
    | {mark: f"$\\{name}$" for mark, name in _MATH.items()}
)
_FITTING_COLUMNS = 6
_TO_FIT = r"To fit the page: \usepackage{graphicx}, and \resizebox{\linewidth}{!}{\input{FILE}}."
_MINUS = re.compile(r"(?<![^ (])-(?=\d)")


def latex_table(table: Table, warnings: Sequence[str] = ()) -> str:
    """A `tabular` to `\\input`, below comments that hold the `warnings` and the table's note."""

    def text(cell: Cell, *, bold: bool = False) -> str:
        escaped = _MINUS.sub("$-$", format_cell(cell, table.decimals).translate(_ESCAPES))
        return rf"\textbf{{{escaped}}}" if bold else escaped

    rows = [
        " & ".join(text(cell, bold=(line, n) in table.bold) for n, cell in enumerate(row)) + r" \\"
        for line, row in enumerate(table.rows)
    ]
    said = *warnings, table.note, _TO_FIT if len(table.columns) > _FITTING_COLUMNS else ""
    notes = (printable(each).replace("\n", " ") for each in said if each)
    lines = [
        *(f"% {each}" for each in notes),
        rf"\begin{{tabular}}{{{''.join('r' if each else 'l' for each in table.numeric())}}}",
        r"\hline",
        " & ".join(map(text, table.columns)) + r" \\",
        r"\hline",
        *rows,
        r"\hline",
        r"\end{tabular}",
    ]
    return "\n".join(lines) + "\n"

"""Tables as CSV that is safe to open in a spreadsheet."""

import csv
import io

from highbeam.schemas.display import Cell, Table

_FORMULAS = tuple("=+-@\t\r")


def table_csv(table: Table) -> bytes:
    """A text that would be taken for a formula gets a leading apostrophe. None is left empty."""

    def guarded(cell: Cell) -> Cell:
        return f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULAS) else cell

    text = io.StringIO()
    rows = (map(guarded, row) for row in (table.columns, *table.rows))
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue().encode(errors="backslashreplace")

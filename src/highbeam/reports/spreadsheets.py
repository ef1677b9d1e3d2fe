"""Tables as CSV that is safe to open in a spreadsheet."""

import polars as pl


def render_csv(table: pl.DataFrame) -> bytes:
    """A text that would be taken for a formula gets a leading apostrophe. A null is left empty."""
    guarded = table.with_columns(pl.col(pl.String).str.replace(r"^([=+\-@\t\r])", "'$1"))
    return guarded.write_csv().encode()

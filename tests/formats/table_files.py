"""A small table, and the means to save it and read it back."""

import gzip
import io

import polars as pl
import pyarrow.parquet as pq
from pyarrow import feather

from highbeam.formats.tables import Column, index_table
from highbeam.schemas.planning import resolve

COLUMNS = [
    Column("sample", pl.String),
    Column("x", pl.Float64),
    Column("points", pl.Int64, required=False, aliases=["num_points"]),
    Column("ignore", pl.Boolean, required=False),
]
CLEAN = pl.DataFrame(
    {"sample": ["007", "b"], "x": [1.5, -2.0], "points": [3, None], "ignore": [True, False]}
)
HEADER = "sample,x,points,ignore\n"
CSV = HEADER + "007,1.5,3,true\nb,-2,,false\n"


def save(folder, name, content):
    if isinstance(content, pl.DataFrame):
        buffer = io.BytesIO()
        if ".feather" in name:
            feather.write_feather(content.to_arrow(), buffer, chunksize=3)
        else:
            pq.write_table(content.to_arrow(), buffer, row_group_size=3)
        content = buffer.getvalue()
    content = content.encode() if isinstance(content, str) else content
    (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
    return str(path)


def indexed(path, folder):
    return resolve(index_table(str(path), COLUMNS, str(folder / ".scratch")))


def read(path, folder):
    table = indexed(path, folder)
    assert not table.blocked
    return table.part(table.samples["sample"]).read().drop("row")

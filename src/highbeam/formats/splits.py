"""A split given as a file: one sample id per line, a JSON list of the ids, or a table of them."""

import os
import unicodedata
from collections.abc import Sequence
from typing import Any

import msgspec
import polars as pl

from highbeam.formats.tables import Column, is_table, read_small_table
from highbeam.formats.tables.columns import locate
from highbeam.formats.tables.formats import peek_header, table_spans
from highbeam.schemas.benchmark import Job
from highbeam.schemas.errors import InputError
from highbeam.storage import files

MAX_SPLIT_BYTES = 1 << 28

_SAMPLE = [Column("sample", pl.String, fallbacks=["sample_token"])]


def locate_split(split: str | os.PathLike[str] | None) -> str | None:
    """A file by its absolute path, which workers can open, and a split's name as it is."""
    if split is None:
        return None
    return path if files.is_file(path := files.absolute(split)) else os.fspath(split)


def is_split_file(split: str) -> bool:
    """Whether a split that went through `locate_split` is a file, and not a name."""
    return (os.path.isabs(split) or files.is_remote(split)) and files.is_file(split)


def is_table_split(split: str, keys: Sequence[Column] = _SAMPLE) -> bool:
    """Whether a split is a table with one of the columns `keys`. A CSV file may be a bare list."""
    if not (is_split_file(split) and is_table(split) and files.stat(split).size):
        return False
    return bool(locate(keys, peek_header(table_spans(split), keys), split))


def read_split(path: str) -> list[str]:
    """The ids in order, each once. Blank lines and surrounding space do not count."""
    if not is_split_file(path):
        raise InputError(f"--split {path}: no such file. Give a file with one sample id per line.")
    if is_table_split(path):
        names = read_small_table(path, _SAMPLE)["sample"].drop_nulls()
        return names.unique(maintain_order=True).to_list()
    text = files.read_text(path, MAX_SPLIT_BYTES)
    is_json = path.lower().removesuffix(".gz").endswith(".json")
    ids = _listed_ids(text, path) if is_json else text.splitlines()
    stripped = (unicodedata.normalize("NFC", each.strip()) for each in ids)
    return list(dict.fromkeys(filter(None, stripped)))


def _listed_ids(text: str, path: str) -> list[str]:
    try:
        return list(map(str, msgspec.json.decode(text, type=list[str | int])))
    except msgspec.DecodeError as error:
        raise InputError(f"{path} is not a JSON list of the samples' ids: {error}.") from None


def predicted_samples(
    job: Job[Any], with_rows: Sequence[str], expected: Sequence[str]
) -> list[str]:
    """The samples that have predictions, in order.

    A pipeline can deliver a sample without rows, and has no order. The truth's stands in.
    """
    if job.delivered is None:
        return list(with_rows)
    delivered = set(msgspec.json.decode(files.read_bytes(job.delivered), type=list[str]))
    return [*filter(delivered.__contains__, expected), *sorted(delivered.difference(expected))]

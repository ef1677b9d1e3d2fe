"""A split given as a file: one sample id per line, a JSON list of the ids, or a table of them."""

import os
import unicodedata
from collections.abc import Sequence
from typing import Any

import polars as pl

from highbeam.formats.sample_folders import extension
from highbeam.formats.tables import Column, is_table, read_small_table
from highbeam.formats.tables.columns import locate
from highbeam.formats.tables.formats import peek_header, table_spans
from highbeam.schemas.benchmark import Job
from highbeam.schemas.errors import InputError
from highbeam.storage import documents, files

MAX_SPLIT_BYTES = 1 << 28

_SAMPLE = [Column("sample", pl.String, fallbacks=["sample_token"])]


def locate_split(split: str | os.PathLike[str] | None) -> str | None:
    """A file by its absolute path, which workers can open, and a split's name as it is."""
    if split is None:
        return None
    path = files.absolute(split)
    return path if files.is_file(path) else os.fspath(split)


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
    ids: Sequence[str | int]
    if extension(path) == ".json":
        ids = documents.decode(
            text, list[str | int], path, "is not a JSON list of the samples' ids"
        )
    else:
        ids = text.splitlines()
    stripped = (unicodedata.normalize("NFC", str(each).strip()) for each in ids)
    return list(dict.fromkeys(filter(None, stripped)))


def predicted_samples(
    job: Job[Any], with_rows: Sequence[str], expected: Sequence[str]
) -> list[str]:
    """The samples that have predictions, in order.

    A pipeline can deliver a sample without rows. It has no order, so that of `expected` is used.
    """
    if job.delivered is None:
        return list(with_rows)
    delivered = set(documents.read(job.delivered, list[str]))
    known = [sample for sample in expected if sample in delivered]
    return known + sorted(delivered.difference(expected))

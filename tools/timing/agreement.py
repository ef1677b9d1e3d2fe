"""How far two of the devkit's output files differ."""

import json
from collections.abc import Iterator
from math import inf, isnan
from pathlib import Path
from typing import Any

FILES = ("metrics_summary.json", "metrics_details.json")


def largest_difference(ours: Path, theirs: Path, names: tuple[str, ...] = FILES) -> float:
    """Over every number but the time taken. Any other difference, of keys or text, is infinite."""
    documents = (
        {name: json.loads((folder / name).read_text()) for name in names}
        for folder in (ours, theirs)
    )
    return max(_differences(*documents))


def _differences(ours: Any, theirs: Any) -> Iterator[float]:
    if isinstance(ours, dict) and isinstance(theirs, dict) and ours.keys() == theirs.keys():
        for key in ours.keys() - {"eval_time"}:
            yield from _differences(ours[key], theirs[key])
    elif isinstance(ours, list) and isinstance(theirs, list) and len(ours) == len(theirs):
        for pair in zip(ours, theirs, strict=True):
            yield from _differences(*pair)
    elif isinstance(ours, int | float) and isinstance(theirs, int | float):
        if isnan(ours) or isnan(theirs):
            yield 0.0 if isnan(ours) and isnan(theirs) else inf
        else:
            yield abs(ours - theirs)
    else:
        yield 0.0 if ours == theirs else inf

"""Metric names that experiment trackers accept."""

import re
from collections.abc import Iterable

from xxhash import xxh32_hexdigest

_SPELT = str.maketrans({"@": "_at_", "=": "_", "+": "_plus", "&": "and"})
_LONGEST = 240


def flatten(metrics: Iterable[tuple[str, float | None]]) -> dict[str, float]:
    """Leaves out the nulls. A name that would be too long, or another's, ends in a digest."""
    flat, taken = {}, set()
    for name, value in metrics:
        parts = re.sub(r"[^\w./-]", "_", name.translate(_SPELT)).split("/")
        safe = "/".join(re.sub(r"^\.+|^$", "_", part) for part in parts)
        if safe in taken or len(safe.encode()) > _LONGEST:
            safe = f"{safe[: _LONGEST // 4]}_{xxh32_hexdigest(name.encode())}"
        taken.add(safe)
        if value is not None:
            flat[safe] = value
    return flat

"""The order in which people count files: `2.png` before `10.png`."""

import re


def natural_key(name: str) -> tuple[list[str | tuple[int, str]], str]:
    """Digits compare as numbers, and letters without their case."""
    parts = re.split(r"([0-9]+)", name.casefold())
    return [_by_value(part) if index % 2 else part for index, part in enumerate(parts)], name


def _by_value(digits: str) -> tuple[int, str]:
    """Sorts as `int` would, which refuses a very long number."""
    significant = digits.lstrip("0")
    return len(significant), significant

"""`docs/reliability.md` holds every limit of the code, with its value."""

import re
from importlib import import_module
from pathlib import Path

ROOT = Path(__file__).parents[1]
LIMITS = (ROOT / "docs/reliability.md").read_text().partition("## Input limits")[2]
ROWS = re.findall(r"(?m)\| ([^|]+) \| `([\w.]+)` \|$", LIMITS)
UNITS = {"": 1, "KiB": 1 << 10, "MiB": 1 << 20, "GiB": 1 << 30}
NOTHING_IS_REFUSED_PAST = {
    "formats.tables.parquet.MAX_SHARED_GROUP_ROWS",
    "protocols.kitti_tracking.__init__.MAX_OCCLUSION",
    "protocols.kitti_tracking.__init__.MAX_TRUNCATION",
    "protocols.bench2drive.settings.MAX_SPEED_PERCENT",
    "protocols.nuscenes.settings.MAX_VELOCITY_GAP_S",
}


def limits():
    for layer in ("detection", "formats", "protocols", "quality", "schemas", "storage", "tracking"):
        parent = ROOT if layer == "schemas" else ROOT / "src/highbeam"
        for path in (parent / layer).rglob("*.py"):
            module = ".".join(path.relative_to(parent).with_suffix("").parts)
            for assigned in re.findall(r"(?m)^(MAX_[\w, ]+) =", path.read_text()):
                for name in assigned.split(", "):
                    yield f"{module}.{name}", getattr(import_module(f"highbeam.{module}"), name)


def amount(text):
    number, _, unit = text.partition(" ")
    return float(number.replace(",", "")) * UNITS[unit]


def test_the_page_states_every_limit_with_its_value():
    expected = {name: value for name, value in limits() if name not in NOTHING_IS_REFUSED_PAST}
    assert {name: amount(text) for text, name in ROWS} == expected

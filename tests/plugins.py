"""Installs the example's package and the manual's, and writes inputs for the example."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import polars as pl

ROOT = Path(__file__).parents[1]
GUIDE = {}
"""The code blocks of the manual's page, by language."""
for language, block in re.findall(
    r"(?ms)^```(\w+)\n(.*?)^```", (ROOT / "docs/development.md").read_text()
):
    GUIDE.setdefault(language, []).append(block)


def install_plugins(folder):
    """Gives the folder to put on the import path."""
    example = shutil.copytree(ROOT / "examples/plugin", folder / "example")
    (nearby := folder / "nearby").mkdir()
    (nearby / "nearby.py").write_text(GUIDE["python"][0])
    (nearby / "pyproject.toml").write_text(GUIDE["toml"][0])
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-build-isolation", "--no-index"]
    subprocess.run([*pip, "--target", folder / "site", example, nearby], check=True)
    return folder / "site"


def write_lights(folder, name, wrong_every):
    """Synthetic: 200 lights in 10 scenes, of which every so many are read as yellow."""
    number = pl.int_range(200)
    truth = pl.select(
        scene=number // 20,
        sample=number // 2,
        light=number % 2,
        **{"class": pl.when(number % 3 == 0).then(pl.lit("red")).otherwise(pl.lit("green"))},
    )
    read = pl.when(number % wrong_every == 1).then(pl.lit("yellow")).otherwise("class")
    truth.write_csv(folder / "lights.csv")
    truth.select("sample", "light", read.alias("class")).write_csv(folder / name)
    return folder / "lights.csv", folder / name

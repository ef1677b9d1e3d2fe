"""Times this code beside another release, and checks that their metrics are the same.

    python -m tools.timing.releases OTHER_VENV/bin/python [--only kitti lock] [--repeats 3]

The two take turns, and each time is the median of whole commands. Every run starts with an empty
cache, but for `nuscenes/again`. Run nothing else meanwhile.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from statistics import median

from tools.timing.cases import WORKLOADS, input_flags
from tools.timing.measure import Measured, markdown, measure
from tools.timing.workload import WORK

OUTPUT, CACHE = WORK / "releases" / "run", WORK / "releases" / "cache"
SAMPLES_PER_SECOND = 100
FEW_SLICES, MANY_SLICES = 20, 200


def command(python: str, case: str, *flags: str) -> list[str]:
    """Clears what an earlier run has left."""
    shutil.rmtree(OUTPUT, ignore_errors=True)
    if case != "nuscenes/again":
        shutil.rmtree(CACHE, ignore_errors=True)
    given = [*input_flags(case), *flags, f"--output={OUTPUT}"]
    return [python, "-P", "-m", "highbeam", "evaluate", case.split("/")[0], *given]


def time_both(case: str, other: str, repeats: int) -> list[str]:
    if case == "nuscenes/again" and not CACHE.exists():
        measure(command(sys.executable, case))
    # The other release may score Bench2Drive by its older rules alone.
    own = ["--set=version=0.0.3"] if case == "bench2drive" else []
    theirs, ours = list[Measured](), list[Measured]()
    for _ in range(repeats):
        theirs.append(measure(command(other, case)))
        expected = json.loads((OUTPUT / "metrics.json").read_text())
        ours.append(measure(command(sys.executable, case, *own)))
        found = json.loads((OUTPUT / "metrics.json").read_text())
        for name in (name for name in expected if found[name] != expected[name]):
            raise SystemExit(f"{case}: {name} was {expected[name]}, and is {found[name]}.")
    before, after = (median(each.seconds for each in side) for side in (theirs, ours))
    peaks = (f"{median(each.peak_bytes for each in side) / 1e9:.2f}" for side in (theirs, ours))
    return [case, f"{before:.1f}", f"{after:.1f}", f"{before / after:.2f}", *peaks]


def seconds_with_the_lock(python: str) -> float:
    """In the launcher alone, on val from raw tables. py-spy samples whether it is held."""
    spy = [str(Path(sys.executable).with_name("py-spy")), "record", "--gil", "--nonblocking"]
    spy += [f"--rate={SAMPLES_PER_SECOND}", "--format=raw", f"--output={WORK / 'lock.txt'}", "--"]
    subprocess.run([*spy, *command(python, "nuscenes/raw")], capture_output=True, check=False)
    if not (OUTPUT / "metrics.json").exists():  # py-spy does not pass the command's status on.
        raise SystemExit(f"The run of {python} under py-spy failed.")
    counts = re.findall(r"(?m) (\d+)$", (WORK / "lock.txt").read_text())
    return sum(map(int, counts)) / SAMPLES_PER_SECOND


def seconds_with_slices(count: int) -> float:
    rules = [{"name": f"ahead {n}", "where": f"forward_m > {n / 10}"} for n in range(count)]
    flag = f"--set=slices={json.dumps(rules)}"
    return measure(command(sys.executable, "nuscenes/parquet", flag)).seconds


def row(case: str, other: str, repeats: int) -> Sequence[str]:
    if case == "lock":
        before, after = map(seconds_with_the_lock, (other, sys.executable))
        title = "The launcher holds Python's lock"
        return [title, f"{before:.1f}", f"{after:.1f}", f"{before / after:.2f}", "", ""]
    if case == "slices":
        few, many = map(seconds_with_slices, (FEW_SLICES, MANY_SLICES))
        return [f"{FEW_SLICES} and {MANY_SLICES} slices", "", f"{few:.1f}, {many:.1f}", "", "", ""]
    return time_both(case, other, repeats)


def main() -> None:
    parser, cases = argparse.ArgumentParser(description=__doc__), [*WORKLOADS, "lock", "slices"]
    parser.add_argument("python", help="the Python in which the other release is installed")
    parser.add_argument("--only", nargs="+", choices=cases, default=cases)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    os.environ["HIGHBEAM_CACHE_DIR"] = str(CACHE)
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # An installed package has its bytecode.
    print(markdown(["Case", "Other, s", "This, s", "Times as fast", "Other, GB", "This, GB"], []))
    for case in arguments.only:
        print(f"| {' | '.join(row(case, arguments.python, arguments.repeats))} |", flush=True)
    print("\nEvery metric is the same to the last digit.")


if __name__ == "__main__":
    main()

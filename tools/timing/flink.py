"""The val workload on the test cluster and locally. Run `make flink` first."""

import argparse
import shutil
import sys
from dataclasses import replace

import highbeam
from tests.cluster.flink import flink_cluster
from tests.cluster.loopback import confine
from tests.cluster.runs import assert_same_result, evaluation
from tools.timing.measure import markdown, measure
from tools.timing.workload import WORK, Workload, val_workload

FOLDER = WORK / "flink-benchmark"
# The local engine and the cluster must cut alike for their record files to be compared.
SHARDS = 48


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scenes", type=int, help="a smaller workload of this many scenes")
    scenes = parser.parse_args().scenes
    confine()
    workload = _smaller(scenes) if scenes else val_workload()
    inputs = {"truth": workload.truth, "predictions": workload.predictions, "split": workload.split}
    shutil.rmtree(FOLDER, ignore_errors=True)

    def seconds(name: str, *more: str) -> float:
        arguments = evaluation("nuscenes", inputs, FOLDER / name, f"--shards={SHARDS}", *more)
        return measure([sys.executable, "-m", "highbeam", *arguments]).seconds

    local = seconds("local")
    with flink_cluster(FOLDER / "cluster") as cluster:
        remote = seconds("flink", "--runner-config=flink", "--", *cluster.flags)
        job = cluster.last_job()
        shares = cluster.shards_matched(job).values()
    assert_same_result(highbeam.load_run(FOLDER / "flink"), highbeam.load_run(FOLDER / "local"))
    header = ["Runner", "Whole command (s)", "Flink's job (s)", "Shards by task manager"]
    rows = [
        ["direct", f"{local:.0f}", "", ""],
        ["flink", f"{remote:.0f}", f"{job['duration'] / 1000:.0f}", " + ".join(map(str, shares))],
    ]
    print(markdown(header, rows))
    print("\nBoth gave the same metrics.json and the same match records.")


def _smaller(count: int) -> Workload:
    whole = val_workload()
    scenes = whole.scenes[:count]
    return Workload(WORK / f"val-{count}", replace(whole.world, scenes=scenes), "all", scenes)


if __name__ == "__main__":
    main()

"""One of two processes: `python -m tests.api.torchmetrics.rank RANK RENDEZVOUS_FILE`."""

import json
import sys
from datetime import timedelta

import torch.distributed

from highbeam import torchmetrics
from tests.api.torchmetrics.cases import CASES, score

UPDATES = 4
FIRST_RANK_TAKES = (3, 0)


def main(rank, rendezvous):
    torch.distributed.init_process_group(
        "gloo", f"file://{rendezvous}", timedelta(seconds=120), world_size=2, rank=rank
    )
    results = {}
    for name, case in CASES.items():
        metric, updates = case.build(torchmetrics), case.updates(0, UPDATES)
        for cut in FIRST_RANK_TAKES:
            results.setdefault(name, []).append(score(metric, (updates[:cut], updates[cut:])[rank]))
            metric.reset()
    torch.distributed.destroy_process_group()
    print(json.dumps(results))


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2])

"""An illustration: drives two toy agents under every fault, and writes a study of the results."""

import argparse
import json
import shlex
from pathlib import Path

import yaml

from highbeam.perturbations import PRESETS, perturb

from .agent import BriskAgent, CautiousAgent
from .evaluator import drive
from .world import make_routes

AGENTS = {"toy-cautious": CautiousAgent, "toy-brisk": BriskAgent}
# A measured latency would make the results depend on the machine.
CONDITIONS = ["clean", *(name for name in PRESETS if name != "latency_measured")]


def write_study(folder: Path, conditions: list[str], route_count: int) -> Path:
    """Writes a result file for each agent and condition, and the study file that lists them."""
    routes, models = make_routes(route_count), {}
    for model, agent in AGENTS.items():
        (folder / model).mkdir(parents=True, exist_ok=True)
        models[model] = {condition: f"{model}/{condition}.json" for condition in conditions}
        for condition, name in models[model].items():
            records = [drive(perturb(agent, condition), route) for route in routes]
            (folder / name).write_text(json.dumps({"_checkpoint": {"records": records}}, indent=2))
    study = {"settings": {"routes": route_count}, "models": models}
    (path := folder / "study.yaml").write_text(yaml.safe_dump(study, sort_keys=False))
    return path


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m examples.closed_loop", description=__doc__)
    parser.add_argument("--output", type=Path, required=True, metavar="DIR")
    parser.add_argument("--routes", type=int, default=24, metavar="N")
    arguments = parser.parse_args()
    written = write_study(arguments.output, CONDITIONS, arguments.routes)
    command = ["highbeam", "study", str(written), "--output", str(arguments.output / "study")]
    print(f"These results are synthetic. Score them with:\n  {shlex.join(command)}")

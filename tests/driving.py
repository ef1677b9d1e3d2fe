"""Builders of leaderboard results."""

import json

from highbeam.protocols.bench2drive import Bench2Drive
from tests.plain_runs import run_plainly


def record(
    route,
    score=100.0,
    *,
    rep=0,
    scenario="Accident",
    status="Completed",
    completion=None,
    **infractions,
):
    completion = score if completion is None else completion
    return {
        "route_id": f"RouteScenario_{route}_rep{rep}",
        "scenario_name": f"{scenario}_1",
        "town_name": "Town12",
        "weather_id": "3",
        "save_name": f"drive_{route}_{rep}",
        "status": status,
        "infractions": infractions,
        "scores": {
            "score_route": completion,
            "score_penalty": score / completion if completion else 1.0,
            "score_composed": score,
        },
    }


def collision(route, **options):
    return record(route, 60.0, completion=100.0, collisions_vehicle=["hit a car"], **options)


def write_results(path, *records):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps({"_checkpoint": {"records": records}}))
    return path


def score(predictions, truth=None, **settings):
    return run_plainly(Bench2Drive, truth, predictions, **settings)

"""Drives an agent along a route, and writes the record that the leaderboard's evaluator would."""

from typing import Any

from .world import WAYPOINT_M, Route, World, to_gnss

_LANE_HALF_WIDTH_M = 1.0
_DEVIATION_M = 8.0
_GOAL_M = 2.0
_TIMEOUT_S = 40.0


def drive(agent_class: type[Any], route: Route) -> dict[str, Any]:
    name, agent, world = f"RouteScenario_{route.id}_rep0", agent_class(), World(route)
    fixes = map(to_gnss, route.waypoints)
    agent.set_global_plan([({"lat": lat, "lon": lon}, None) for lat, lon, _ in fixes], None)
    agent.setup(f"+{name}")

    length_m, outside_m, failure = len(route.waypoints) * WAYPOINT_M - _GOAL_M, 0.0, None
    while world.progress_m < length_m and failure is None:
        payloads, before_m = world.observe(), world.progress_m
        input_data = {each["id"]: (world.frame, payloads[each["type"]]) for each in agent.sensors()}
        world.advance(agent.run_step(input_data, world.time_s))
        if world.offset_m > _LANE_HALF_WIDTH_M:
            outside_m += world.progress_m - before_m
        if world.offset_m > _DEVIATION_M:
            failure = ("route_dev", "Agent deviated from the route")
        elif world.time_s > _TIMEOUT_S:
            failure = ("route_timeout", "Agent timed out")

    infractions, penalty = {}, 1.0
    if failure:
        infractions[failure[0]] = [failure[1]]
    if world.collided:
        infractions["collisions_pedestrian"] = ["Agent collided against a pedestrian"]
        penalty *= 0.5
    if outside_m:
        percent = round(100 * outside_m / world.progress_m, 2)
        infractions["outside_route_lanes"] = [f"Agent left its lane for {percent}% of the route"]
        penalty *= 1 - percent / 100
    completion = min(100 * world.progress_m / length_m, 100.0)
    return {
        "route_id": name,
        "scenario_name": "DynamicObjectCrossing_1",
        "town_name": route.town,
        "weather_id": "0",
        "status": f"Failed - {failure[1]}" if failure else "Completed",
        "infractions": infractions,
        "scores": {
            "score_route": completion,
            "score_penalty": penalty,
            "score_composed": completion * penalty,
        },
    }

import ast
import json
import sys
from pathlib import Path

import numpy as np
import pytest

from highbeam import perturbations
from highbeam.perturbations import Control, FrameDrop, perturb


class Agent:
    """Its ids are misleading, because only the types may count."""

    def setup(self, path_to_conf_file):
        self.config = path_to_conf_file

    def set_global_plan(self, global_plan_gps, global_plan_world_coord):
        self.plan = global_plan_gps

    def sensors(self):
        return [
            {"id": "gps", "type": "sensor.camera.rgb"},
            {"id": "x", "type": "sensor.other.gnss"},
            {"id": "y", "type": "sensor.speedometer"},
            {"id": "camera", "type": "sensor.other.imu"},
        ]

    def run_step(self, input_data, timestamp):
        self.given, self.control = input_data, Control(steer=timestamp)
        return self.control


def observation():
    arrays = {"gps": np.full((8, 8, 4), 7, np.uint8), "x": np.ones(3), "camera": np.ones(7)}
    for array in arrays.values():
        array.flags.writeable = False
    return {"y": (1, {"speed": 3.0}), **{name: (1, array) for name, array in arrays.items()}}


def started(*faults, config="model.pth+RouteScenario_7_rep0_Town12_Accident_1", lat=0, **options):
    agent = perturb(Agent, *faults, **options)()
    agent.set_global_plan([({"lat": lat, "lon": 0}, object())], None)
    agent.setup(config)
    agent.run_step(observation(), 0.0)
    return agent


@pytest.mark.parametrize("faults", [(), ("clean",)])
@pytest.mark.parametrize("reading", ["paper", "code"])
def test_with_no_fault_the_wrapper_changes_nothing(faults, reading):
    agent, data = started(*faults, reading=reading, config="model.pth"), observation()
    assert agent.run_step(data, 0.5) is agent.control
    assert agent.given is data
    assert (agent.config, agent.control.steer, agent.fault_injector.events) == (
        "model.pth",
        0.5,
        [],
    )
    assert isinstance(agent, Agent)


@pytest.mark.parametrize("reading", ["paper", "code"])
def test_faults_go_by_sensor_type_and_leave_the_callers_data_alone(reading):
    agent = started(FrameDrop(5, 1), "occlusion_0.5+gps_5m+speed_0.5", reading=reading)
    data = observation()
    agent.run_step(data, 0.05)
    np.testing.assert_equal(data, observation())
    changed = {name for name in data if not np.array_equal(agent.given[name][1], data[name][1])}
    assert changed == {"gps", "x", "y"}


def test_a_spared_sensor_is_untouched_and_a_fault_with_no_sensor_warns():
    with pytest.warns(UserWarning, match="does nothing"):
        agent = started("gps_5m", spare=["x"])
    assert agent.given["x"][1].tolist() == [1, 1, 1]


def test_the_route_is_the_last_that_the_evaluator_appended_or_else_its_plan():
    def noise(**options):
        return started("gps_5m", **options).fault_injector.events

    assert noise() == noise(config="a+RouteScenario_3_rep0_x+RouteScenario_7_rep0_y", lat=1)
    assert noise() != noise(config="a+RouteScenario_7_rep1_y")
    assert noise(config="") == noise(config="other.yaml") != noise(config="", lat=1)


def test_the_log_holds_what_was_injected(tmp_path):
    agent = started("gps_5m+occlusion_0.8", "latency_100ms", log=tmp_path / "log", seed=3)
    agent.run_step(observation(), 0.05)
    lines = (tmp_path / "log" / "RouteScenario_7_rep0.jsonl").read_text().splitlines()
    header, *events = map(json.loads, lines)
    assert (header["seed"], header["faults"][0]) == (3, "GpsNoise(sd_m=5)")
    assert events == agent.fault_injector.events
    assert [event["fault"] for event in events] == ["gps_noise", "occlusion", "latency"] * 2


@pytest.mark.parametrize(
    ("wrap", "message"),
    [
        (lambda: perturb(Agent, "gps_10m"), "Choose from"),
        (lambda: perturb(Agent, "gps_5m", "gps_15m"), "once"),
        (lambda: perturb(Agent, reading="Paper"), "'paper' or 'code'"),
        (lambda: perturb(Agent()), "class"),
        (lambda: perturb(perturb(Agent)), "already"),
    ],
)
def test_a_mistake_is_refused_before_any_route_is_driven(wrap, message):
    with pytest.raises((TypeError, ValueError), match=message):
        wrap()


@pytest.mark.skipif(not hasattr(sys, "stdlib_module_names"), reason="needs Python 3.10")
def test_the_folder_keeps_to_old_syntax_and_imports_only_numpy():
    imported = set()
    for path in Path(perturbations.__file__).parent.glob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(), feature_version=(3, 7))):
            if isinstance(node, ast.Import):
                imported.update(alias.name.split(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                imported.add(node.module.split(".")[0])
    assert imported - sys.stdlib_module_names == {"numpy"}

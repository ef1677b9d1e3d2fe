import sys
from collections import namedtuple
from types import SimpleNamespace

import numpy as np
import pytest

from highbeam.perturbations import Control, Injector, Latency

Pedals = namedtuple("Pedals", "steer throttle brake")


class VehicleControl:
    """Like CARLA's, it cannot be copied."""

    def __init__(self):
        self.steer, self.throttle, self.brake, self.hand_brake = 0.0, 0.0, 0.0, False

    def __reduce_ex__(self, protocol):
        raise RuntimeError("Pickling is not enabled")


def timeline(latency, count, reading="paper", seconds=lambda tick: 0):
    """For each tick the one whose control is in force, or None; and the ticks the policy ran on."""
    ran, now, reused = [], [0.0], Control()

    def policy(_, tick):
        ran.append(tick)
        now[0] += seconds(tick)
        reused.steer, reused.throttle = tick, 1.0
        return reused

    injector = Injector(latency, sensors=[], route="r", reading=reading, clock=lambda: now[0])
    controls = [injector.step(policy, {}, tick) for tick in range(count)]
    applied = [control.steer if control.throttle else None for control in controls]
    if injector.events:
        assert [event["decided_at"] for event in injector.events] == applied
        assert [event["tick"] for event in injector.events if event["policy_ran"]] == ran
    return applied, ran


@pytest.mark.parametrize("reading", ["paper", "code"])
@pytest.mark.parametrize("latency", [Latency(mode="immediate"), Latency(0)])
def test_without_a_delay_the_policys_own_control_applies_at_once(latency, reading):
    injector, control = Injector(latency, sensors=[], route="r", reading=reading), Control()
    assert injector.step(lambda *_: control, {}, 0) is control


@pytest.mark.parametrize(("ms", "delay"), [(100, 2), (200, 4), (500, 10)])
def test_the_papers_fifo_applies_the_control_of_d_ticks_ago(ms, delay):
    applied, ran = timeline(f"latency_{ms}ms", 30)
    assert applied == [None] * delay + list(range(30 - delay))
    assert ran == list(range(30))


@pytest.mark.parametrize(("ms", "delay"), [(100, 2), (200, 4), (500, 10)])
def test_the_code_warms_up_then_runs_every_d_ticks_and_holds_each_control_d_ticks_late(ms, delay):
    applied, ran = timeline(f"latency_{ms}ms", 60, "code")
    assert ran == list(range(20, 60, delay))
    assert applied == [None] * (20 + delay) + np.repeat(ran[:-1], delay).tolist()


def test_a_delay_is_rounded_up_to_ticks():
    assert timeline(Latency(51), 4)[0] == [None, None, 0, 1]


@pytest.mark.parametrize("reading", ["paper", "code"])
def test_a_measured_latency_keeps_the_policy_busy_for_as_long_as_it_took(reading):
    seconds = {0: 0.12, 3: 0.01, 4: 0.1, 6: 0.2}.get
    applied, ran = timeline("latency_measured", 9, reading, seconds)
    assert ran == [0, 3, 4, 6]
    assert applied == [None, None, None, 0, 3, 3, 4, 4, 4]


@pytest.mark.parametrize(
    "form",
    [
        Control,
        Pedals,
        lambda *values: values,
        lambda *values: list(values),
        lambda *values: np.array(values),
        lambda *values: Pedals(*values)._asdict(),
    ],
)
def test_the_idle_control_has_the_form_of_the_agents(form):
    injector = Injector(Latency(50), sensors=[], route="r")
    first, second = (injector.step(lambda *_: form(0.1, 0.2, 0.3), {}, 0) for _ in range(2))
    np.testing.assert_equal(first, form(0, 0, 0))
    np.testing.assert_equal(second, form(0.1, 0.2, 0.3))


@pytest.mark.parametrize("reading", ["paper", "code"])
def test_under_carla_every_control_is_carlas_own(reading, monkeypatch):
    monkeypatch.setitem(sys.modules, "carla", SimpleNamespace(VehicleControl=VehicleControl))
    parked = VehicleControl()
    parked.brake, parked.hand_brake = 1.0, True
    injector = Injector("latency_100ms", sensors=[], route="r", reading=reading)
    controls = [injector.step(lambda *_: parked, {}, 0) for _ in range(25)]
    assert {type(control) for control in controls} == {VehicleControl}
    assert vars(controls[0]) == vars(VehicleControl())
    assert vars(controls[-1]) == vars(parked)

"""These tests also run on Python 3.7, with NumPy alone."""

import math
from itertools import groupby

import numpy as np
import pytest

from highbeam.perturbations import FrameDrop, GpsNoise, Injector, Occlusion, SpeedNoise

CAMERA, GNSS, SPEED = "sensor.camera.rgb", "sensor.other.gnss", "sensor.speedometer"
READINGS = ["paper", "code"]


def seen(fault, kind, payloads, reading="paper", ids=("a",), **options):
    """What a policy is given, as a list for each sensor, and the log."""
    sensors = [{"id": name, "type": kind} for name in ids]
    injector = Injector(fault, sensors=sensors, reading=reading, **{"route": "r", **options})
    given = []
    for frame, payload in enumerate(payloads):
        injector.step(lambda data, _: given.append(data), dict.fromkeys(ids, (frame, payload)), 0)
    assert [data[ids[0]][0] for data in given] == list(range(len(given)))
    return [[data[name][1] for data in given] for name in ids], injector.events


def frozen(images):
    """Whether each tick shows an earlier frame, given that an image holds its own tick."""
    return np.array([image.item() != tick for tick, image in enumerate(images)])


def ticks(count):
    return (np.full((1, 1, 1), tick) for tick in range(count))


def runs(flags, value):
    return [len(list(run)) for flag, run in groupby(flags) if flag == value]


@pytest.mark.parametrize(("name", "length"), [("burst_1s", 20), ("burst_3s", 60)])
def test_the_papers_burst_repeats_the_last_valid_frame_for_its_whole_length(name, length):
    [images], events = seen(name, CAMERA, ticks(20_000))
    stale = frozen(images)
    assert min(runs(stale, True)[:-1]) == length
    assert all(run % length == 0 for run in runs(stale, True)[:-1])
    assert all(images[tick] == images[tick - 1] for tick in np.flatnonzero(stale))
    assert [event["tick"] for event in events] == np.flatnonzero(stale).tolist()


def test_the_codes_burst_lasts_its_first_tick_and_two_to_the_maximum_more():
    [images], events = seen(FrameDrop(6, probability=0.5), CAMERA, ticks(20_000), "code")
    lengths = [event["burst_ticks"] for event in events if event["left"] == 0]
    shares = np.bincount(lengths) / len(lengths)
    assert shares == pytest.approx([0, 0, 0, 0.2, 0.2, 0.2, 0.2, 0.2], abs=0.025)
    assert 0 <= frozen(images).sum() - sum(lengths) < 7


@pytest.mark.parametrize("reading", READINGS)
def test_an_idle_tick_starts_a_burst_once_in_a_hundred_and_cameras_fail_independently(reading):
    (left, right), _ = seen("burst_1s", CAMERA, ticks(30_000), reading, ids=("l", "r"))
    assert np.mean(runs(frozen(left), False)) == pytest.approx(100, rel=0.2)
    assert abs(np.corrcoef(frozen(left), frozen(right))[0, 1]) < 0.08


def test_a_repeated_frame_is_free_of_what_the_agent_drew_on_it():
    injector = Injector(FrameDrop(5, 1), sensors=[{"id": "a", "type": CAMERA}], route="r")

    def scribble(data, _):
        value = data["a"][1].item()
        data["a"][1][:] = -1
        return value

    assert [injector.step(scribble, {"a": (0, image)}, 0) for image in ticks(4)] == [0] * 4


@pytest.mark.parametrize("ratio", [0.5, 0.8])
@pytest.mark.parametrize(("reading", "shade", "power"), [("paper", 128, 1), ("code", 0, 2)])
def test_occlusion_is_one_rectangle_of_the_stated_area_placed_uniformly(
    ratio, reading, shade, power
):
    image = np.full((60, 100, 4), 255, np.uint8)
    [images], events = seen(f"occlusion_{ratio}", CAMERA, [image] * 400, reading)
    for event in events:
        expected, top, left = image.copy(), event["top"], event["left"]
        expected[top : top + event["height"], left : left + event["width"], :3] = shade
        assert np.array_equal(images[event["tick"]], expected)
        assert (expected[..., 0] == shade).mean() == pytest.approx(ratio**power, abs=0.01)
    tops, room = [event["top"] for event in events], 60 - events[0]["height"]
    assert (len(tops), min(tops), max(tops)) == (400, 0, room)
    assert np.mean(tops) == pytest.approx(room / 2, rel=0.1)


def test_an_occlusion_can_stay_in_place():
    _, events = seen(Occlusion(0.1, hold_ticks=5), CAMERA, [np.zeros((200, 200, 4))] * 15)
    assert [len(list(run)) for _, run in groupby((e["top"], e["left"]) for e in events)] == [5] * 3


@pytest.mark.parametrize("sd_m", [5, 15])
@pytest.mark.parametrize(("reading", "degree_m"), [("paper", 111_319.4908), ("code", 111_000)])
def test_gps_noise_is_independent_and_gaussian_in_metres(sd_m, reading, degree_m):
    fix = np.array([60.0, 8.0, 120.0])
    [fixes], events = seen(f"gps_{sd_m}m", GNSS, [fix] * 5000, reading)
    north, east, up = ((np.array(fixes) - fix) * [degree_m, degree_m / 2, 1]).T
    assert north == pytest.approx([event["north_m"] for event in events], abs=1e-6)
    assert east == pytest.approx([event["east_m"] for event in events], abs=1e-6)
    assert not up.any()
    for errors in (north / sd_m, east / sd_m):
        assert (errors.mean(), errors.std()) == pytest.approx((0, 1), abs=0.05)
        assert (abs(errors) < 1).mean() == pytest.approx(0.683, abs=0.025)
    assert abs(np.corrcoef([north[1:], east[1:], north[:-1]]) - np.eye(3)).max() < 0.05


@pytest.mark.parametrize("mean", [0.5, 0.2])
@pytest.mark.parametrize("reading", READINGS)
def test_speed_is_scaled_by_an_unclipped_gaussian_factor(mean, reading):
    [speeds], _ = seen(f"speed_{mean}", SPEED, [{"speed": 10.0}] * 5000, reading)
    factors = np.array([each["speed"] for each in speeds]) / 10
    assert (factors.mean(), factors.std()) == pytest.approx((mean, 0.2), abs=0.01)
    assert factors.min() < 0


def test_the_draws_follow_the_seed_the_route_and_the_sensor_and_nothing_else():
    def draws(fault="gps_5m", ids=("a",), **options):
        _, events = seen(fault, GNSS, [np.zeros(3)] * 5, ids=ids, **options)
        return [event["north_m"] for event in events if event.get("sensor") == ids[-1]]

    assert draws() == draws(ids=("other", "a")) == draws("latency_100ms+gps_5m")
    assert draws("gps_15m") == pytest.approx(np.multiply(draws(), 3))
    for other in (draws(seed=1), draws(route="s"), draws(ids=("b",))):
        assert not set(other) & set(draws())


@pytest.mark.parametrize(
    "make",
    [
        lambda: FrameDrop(1),
        lambda: FrameDrop(20, probability=2),
        lambda: Occlusion(80),
        lambda: GpsNoise(-1),
        lambda: GpsNoise(math.nan),
        lambda: SpeedNoise(0.5, sd=-1),
    ],
)
def test_an_impossible_severity_is_refused(make):
    with pytest.raises(ValueError, match="breaks the rule"):
        make()

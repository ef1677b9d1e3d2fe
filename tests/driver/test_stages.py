"""What the stages do on any engine."""

import pytest

from highbeam.driver.matching import apply_steps
from highbeam.driver.planning import planning_stages
from highbeam.driver.stage import Carried, Stage, run_here, timed
from highbeam.protocols.nuscenes import NuScenes, filters
from highbeam.schemas.checks import Check
from highbeam.schemas.errors import InputError
from highbeam.schemas.planning import Round
from tests.nuscenes_cases import as_read, batch, box, records

BENCHMARK = NuScenes(NuScenes.Settings())


def test_results_are_gathered_in_the_order_of_their_tasks():
    stage = Stage("squares", lambda _, results: results, range, lambda number: number**2)
    results = [stage.do(task) for task in reversed(stage.tasks(Carried(4)))]
    assert stage.end(Carried(4), results).result() == [0, 1, 4, 9]


def test_the_first_unreadable_input_is_the_outcome_and_later_stages_do_nothing():
    def read(number):
        if number:
            raise InputError(f"{number}.json is cut short.")

    stage = Stage("read", lambda *_: 1 / 0, range, read)
    results = [stage.do(task) for task in reversed(stage.tasks(Carried(3)))]
    assert stage.end(Carried(3), results).unreadable == "1.json is cut short."
    with pytest.raises(InputError, match=r"1\.json"):
        run_here([stage, Stage("later", lambda *_: 1 / 0)], 3).result()


def test_time_is_booked_to_a_step_or_else_to_its_stage():
    def work(_):
        with timed("inner"):
            pass

    assert run_here([Stage("outer", lambda *_: None, range, work)], 2).seconds.keys() == {
        "inner",
        "outer",
    }


@pytest.mark.parametrize("declared", [1, 3, 5])
def test_a_plan_may_take_more_or_fewer_rounds_than_were_declared(declared):
    def count_down(left):
        return Round([lambda: left - 1], lambda results: count_down(*results)) if left else "done"

    assert run_here(planning_stages(lambda: count_down(3), declared)).result() == "done"


def test_map_categories_names_each_class_and_drops_the_rest():
    categories = "vehicle.bus.bendy", "human.pedestrian.child", "animal"
    read = as_read([box(category=each) for each in categories], [])
    mapped = filters.map_categories(read, BENCHMARK.settings)
    assert mapped.labels["class"].to_list() == ["bus", "pedestrian"]


def test_filter_by_points_drops_only_boxes_known_to_be_empty():
    assert batch([box(points=n) for n in (0, 1, None)], []).labels["points"].to_list() == [1, None]


def test_filter_by_range_heeds_the_range_of_each_class():
    boxes = [box(x, category=name) for name in ("car", "barrier") for x in (29, 49, 51)]
    assert batch(boxes, []).labels["row"].to_list() == [0, 1, 3]


def test_match_gives_the_label_to_the_better_score():
    found = records([box()], [box(0, score=0.1), box(1, score=0.9)])
    expected = [("label", 0, 1), ("prediction", 0, None), ("prediction", 1, 0)]
    assert sorted(found.select("kind", "row", "match_2.0").rows()) == expected


def test_a_blocked_batch_passes_the_steps_untouched():
    broken = Check("broken", "error", "boxes are broken", "Mend them.").found(["a"], examined=1)
    blocked = as_read([box(points=0)], []).noting(broken)
    assert apply_steps(BENCHMARK, blocked) is blocked

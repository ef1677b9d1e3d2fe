"""Each transform alone, on nuScenes' rules."""

import dataclasses
import itertools
import threading

import apache_beam as beam
import pytest
from apache_beam.metrics.metric import MetricsFilter
from apache_beam.testing.test_pipeline import TestPipeline as Pipeline
from apache_beam.testing.util import assert_that, equal_to, is_empty

from highbeam.protocols.nuscenes import BENCHMARK, filters
from highbeam.protocols.nuscenes.settings import NuScenesSettings
from highbeam.schemas.benchmark import Count
from highbeam.schemas.checks import Check
from highbeam.schemas.errors import InputError
from highbeam.transforms.elements import Findings, Shard, ShardTotals, Stage, Start, Unreadable
from highbeam.transforms.filtering import FilterByPoints, FilterByRange, MapCategories
from highbeam.transforms.matching import AddUpShards, Match
from highbeam.transforms.steps import Step
from tests.nuscenes_cases import as_read, batch, box

SETTINGS = NuScenesSettings()
BLOCKING = Check("broken", "error", "boxes are broken", "Mend them.").found(["box 0"], examined=1)


def new_pipeline():
    return Pipeline(runner="FnApiRunner", argv=[])


def after(transform, pipeline, given):
    return (pipeline | beam.Create([Shard(given)]) | transform(BENCHMARK, SETTINGS)).main


def mapped(labels, predictions=()):
    return filters.map_categories(as_read(labels, predictions), SETTINGS)


def labels(shards, column):
    return shards | beam.FlatMap(lambda shard: shard.batch.labels[column].to_list())


def test_map_categories_names_each_class_and_drops_the_rest():
    categories = "vehicle.bus.bendy", "human.pedestrian.child", "animal"
    with new_pipeline() as pipeline:
        shards = after(MapCategories, pipeline, as_read([box(category=c) for c in categories], []))
        assert_that(labels(shards, "class"), equal_to(["bus", "pedestrian"]))


def test_filter_by_points_drops_only_boxes_known_to_be_empty():
    with new_pipeline() as pipeline:
        shards = after(FilterByPoints, pipeline, mapped([box(points=n) for n in (0, 1, None)]))
        assert_that(labels(shards, "points"), equal_to([1, None]))


def test_filter_by_range_heeds_the_range_of_each_class():
    boxes = [box(x, category=name) for name in ("car", "barrier") for x in (29, 49, 51)]
    with new_pipeline() as pipeline:
        shards = after(FilterByRange, pipeline, mapped(boxes))
        assert_that(labels(shards, "row"), equal_to([0, 1, 3]))


def test_match_gives_the_label_to_the_better_score():
    def partners(shard):
        return shard.records.select("kind", "row", "match_2.0").rows()

    with new_pipeline() as pipeline:
        shards = after(Match, pipeline, batch([box()], [box(0, score=0.1), box(1, score=0.9)]))
        expected = [("label", 0, 1), ("prediction", 0, None), ("prediction", 1, 0)]
        assert_that(shards | beam.FlatMap(partners), equal_to(expected))


@pytest.mark.parametrize("transform", [FilterByPoints, Match])
def test_a_blocked_shard_passes_untouched(transform):
    with new_pipeline() as pipeline:
        shards = after(transform, pipeline, mapped([box(points=0)]).noting(BLOCKING))
        seen = shards | beam.Map(lambda shard: (shard.batch.labels.height, shard.records))
        assert_that(seen, equal_to([(1, None)]))


def test_what_a_filter_leaves_is_counted_as_data_and_as_a_metric():
    pipeline = new_pipeline()
    shards = after(FilterByRange, pipeline, mapped([box(1), box(2), box(99)], [box(1)]))
    counts = shards | beam.FlatMap(lambda shard: shard.counts)
    assert_that(counts, equal_to([Count("filter by range", labels=2, predictions=1)]))

    metrics = pipeline.run().metrics().query(MetricsFilter().with_namespace("highbeam"))
    counters = {each.key.metric.name: each.result for each in metrics["counters"]}
    assert counters == {"labels": 2, "predictions": 1}


def test_findings_and_unreadable_inputs_leave_by_their_own_outputs():
    def look(start):
        if start.index:
            raise InputError("b.json is cut short.")
        yield Findings(Stage.PLAN, [BLOCKING])

    with new_pipeline() as pipeline:
        starts = pipeline | beam.Create([Start(index=0), Start(index=1)])
        main, (unreadable,), (findings,) = starts | Step("look", look, Start, checks=True)
        assert_that(main, is_empty(), "main")
        assert_that(unreadable, equal_to([Unreadable("b.json is cut short.", index=1)]), "errors")
        assert_that(findings, equal_to([Findings(Stage.PLAN, [BLOCKING])]), "findings")


def test_a_shard_is_not_copied_between_fused_steps():
    given = mapped([box()])

    def read(_):
        return Shard(dataclasses.replace(given, arrays=threading.Lock()))  # It cannot be pickled.

    with new_pipeline() as pipeline:
        shards = pipeline | beam.Impulse() | beam.Map(read).with_output_types(Shard)
        shards = (shards | FilterByPoints(BENCHMARK, SETTINGS)).then(
            FilterByRange(BENCHMARK, SETTINGS)
        )
        assert_that(labels(shards.main, "class"), equal_to(["car"]))


def test_shards_add_up_to_the_same_in_any_order_and_grouping():
    read, kept = Count("read", 2, 3), Count("kept", 1, 1)
    shards = [
        ShardTotals(1, False, [read, kept], {"b": 1}, {"car": {"part-100000": 4}}),
        ShardTotals(1, True, [read], {"a": 0, "b": 2}),
        ShardTotals(1, False, [read, kept], {}, {"car": {"part-99999": 2}, "bus": {"part-9": 1}}),
    ]
    expected = ShardTotals(
        3,
        True,
        [Count("read", 6, 9), Count("kept", 2, 2)],
        {"a": 0, "b": 3},
        {"bus": {"part-9": 1}, "car": {"part-99999": 2, "part-100000": 4}},
    )
    add = AddUpShards()
    for first, *rest in itertools.permutations(shards):
        parts = add.add_input(add.create_accumulator(), first), add.merge_accumulators(rest)
        totals = add.extract_output(add.merge_accumulators(parts))
        assert repr(totals) == repr(expected)  # The order of the keys counts too.

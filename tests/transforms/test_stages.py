"""The stages give the same through Beam as in a plain loop."""

import apache_beam as beam
import pytest
from apache_beam.metrics.metric import MetricsFilter
from apache_beam.testing.test_pipeline import TestPipeline as Pipeline
from apache_beam.testing.util import assert_that, equal_to

from highbeam.driver.evaluation import Evaluation
from highbeam.driver.order import evaluation_stages
from highbeam.driver.stage import Carried, Stage, run_here
from highbeam.driver.stores import InFiles
from highbeam.protocols.nuscenes import NuScenes
from highbeam.schemas.benchmark import Job
from highbeam.schemas.errors import InputError
from highbeam.storage.staging import Staging
from highbeam.transforms.stages import RunStage


def through_beam(pipeline, stages, staging, start=None):
    state = pipeline | beam.Create([Carried(start)])
    for stage in stages:
        state = state | RunStage(stage, staging)
    return state


def test_the_graph_has_the_loops_result_and_counts_as_data_and_as_metrics(synthetic, tmp_path):
    staging, benchmark = Staging(str(tmp_path)), NuScenes(NuScenes.Settings())
    job = Job(synthetic.truth, synthetic.baseline, "demo", benchmark.settings, staging.private(), 3)
    stages = evaluation_stages(Evaluation(benchmark, job, InFiles(staging)))
    matched, scores, _ = run_here(stages).result()
    assert matched.shards == 3

    pipeline = Pipeline(runner="FnApiRunner", argv=[])
    ended = through_beam(pipeline, stages, staging)
    seen = ended | beam.Map(lambda last: repr(last.value.scores.metrics))
    assert_that(seen, equal_to([repr(scores.metrics)]))
    metrics = pipeline.run().metrics().query(MetricsFilter().with_namespace("highbeam"))

    counters = {each.key.metric.name: each.result for each in metrics["counters"]}
    (in_range,) = (each for each in matched.counts if each.step == "filter by range")
    assert counters["labels after filter by range"] == in_range.labels < matched.counts[0].labels
    assert counters["samples"] == 20


@pytest.mark.parametrize(("tasks", "expected"), [(0, None), (1, None), (9, "1.json is cut short.")])
def test_an_unreadable_input_travels_as_data(tmp_path, tasks, expected):
    def read(number):
        if number:
            raise InputError(f"{number}.json is cut short.")

    stage = Stage("read", lambda *_: None, range, read)
    with Pipeline(runner="FnApiRunner", argv=[]) as pipeline:
        ended = through_beam(pipeline, [stage], Staging(str(tmp_path)), tasks)
        assert_that(ended | beam.Map(lambda last: last.unreadable), equal_to([expected]))

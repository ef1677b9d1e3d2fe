import polars as pl
import pytest

from highbeam.protocols.nuscenes.records import match_records
from highbeam.protocols.nuscenes.settings import NuScenesSettings
from highbeam.schemas.errors import InputError
from highbeam.synthetic.models import Model, predict, write_submission
from highbeam.synthetic.tables import write_tables
from highbeam.synthetic.world import World, make_scene
from tests.nuscenes_cases import box, read_files, records, score_files, scored


def figure(result, name, metric):
    return result.slices.filter(slice=name, metric=metric).row(0, named=True)


@pytest.mark.parametrize(
    ("name", "scenes"), [("night", [1]), ("rain", [2]), ("weather=fog", [0, 3]), ("busy", [0, 1])]
)
def test_a_sample_slice_equals_the_run_on_just_those_samples(synthetic, tmp_path, name, scenes):
    (tags := tmp_path / "tags.csv").write_text(
        "Scene,weather,busy\nsynthetic-0,fog,TRUE\nsynthetic-1,,true\nsynthetic-3,fog,false\n"
    )
    (split := tmp_path / "split.txt").write_text("\n".join(f"synthetic-{n}" for n in scenes))
    whole = score_files(synthetic.truth, synthetic.baseline, tmp_path, sample_tags=str(tags))
    alone = score_files(synthetic.truth, synthetic.baseline, tmp_path, split).metrics
    rows = whole.slices.filter(pl.col("labels") > 0, slice=name)
    assert rows.height > 80
    assert dict(rows.select("metric", "value").rows()) == {
        key: alone[key] for key in rows["metric"]
    }


def test_contradictory_tags_are_refused(synthetic, tmp_path):
    (tags := tmp_path / "tags.csv").write_text("scene,weather\na,fog\na,sun\n")
    with pytest.raises(InputError, match="tags the scene a twice"):
        read_files(synthetic.truth, synthetic.baseline, tmp_path, sample_tags=str(tags))


def test_a_matched_prediction_belongs_to_its_labels_distance_band():
    result = scored([box(9.5)], [box(10.2)])
    assert figure(result, "distance=0-10", "ap_1.0_car")["value"] == pytest.approx(1)
    assert figure(result, "distance=0-10", "ap_0.5_car")["value"] == 0
    assert figure(result, "distance=10-20", "map_car")["predictions"] == 0


def test_a_slice_with_few_labels_says_so_and_one_with_none_has_no_value():
    result = scored([box(5)], [box(25)])
    assert figure(result, "distance=0-10", "map_car")["note"] == "too few labels: 1"
    empty = figure(result, "distance=20-30", "map_car")
    assert (empty["value"], empty["note"], empty["predictions"]) == (None, "no labels", 1)


def test_recall_by_visibility_points_and_speed():
    labels = [box(0, visibility="v0-40", points=3), box(9, visibility="v0-40", points=200, vx=3.0)]
    result = scored(labels, [box(9)])
    names = ["visibility=v0-40", "points=0-5", "points=100+", "speed=0-0.2", "speed=2-8"]
    assert [figure(result, name, "recall_2.0")["value"] for name in names] == [0.5, 0, 1, 0, 1]


def test_errors_planted_by_the_generator_are_diagnosed_as_their_kind(tmp_path):
    world, model = World(["a", "b", "c"], objects_per_scene=30), Model(error_rate=0.8)
    scenes = [make_scene(world, number) for number in range(3)]
    write_tables(world, str(tmp_path / "v"), {})
    write_submission(model, scenes, str(tmp_path / "p.json"))
    read, _ = read_files(tmp_path / "v", tmp_path / "p.json", tmp_path)
    planted = pl.concat(predict(model, scene) for scene in scenes).select(
        "planted", sample="sample_token", row=pl.int_range(pl.len()).over("sample_token")
    )
    found = match_records(read, NuScenesSettings()).filter(kind="prediction")
    # Nearer the edge of a class's range, the error's label may have been filtered out.
    inner = found.filter(pl.col("range_m") < 25, pl.col("class") != "bicycle")
    judged = inner.join(planted.drop_nulls(), on=["sample", "row"])
    assert judged["planted"].n_unique() == 5
    assert judged["diagnosis"].to_list() == judged["planted"].to_list()


def test_a_miss_takes_the_kind_of_the_error_that_explains_it():
    labels = [box(0), box(15), box(30)]
    found = records(labels, [box(3), box(15, category="bus")]).filter(kind="label")
    assert found["diagnosis"].to_list() == ["badly_placed", "wrong_class", "missed"]


@pytest.mark.parametrize(
    ("kind", "labels", "predictions"),
    [
        ("badly_placed", [box(20)], [box(23)]),
        ("wrong_class", [box(20)], [box(20, category="bus")]),
        ("duplicate", [box(20)], [box(0.1, score=0.8), box(20)]),
        ("background", [], [box(20, score=1.0)]),
        ("both", [box(20, category="bus")], [box(23, score=1.0)]),
        ("missed", [box(20)], []),
    ],
)
def test_fixing_the_only_kind_of_error_gains_all_that_is_lost(kind, labels, predictions):
    result = scored([box(), *labels], [box(score=0.9), *predictions])
    gains = {name: cost.ap_gain for name, cost in result.analyses["car"].costs.items()}
    lost = 1 - result.metrics["ap_2.0_car"]
    assert lost > 0.1
    assert gains == pytest.approx(dict.fromkeys(gains, 0) | {kind: lost})


def test_counts_at_the_chosen_score_and_at_the_best_f1():
    labels = [box(0), box(10), box(20)]
    boxes = [
        box(0, score=0.9),
        box(40),
        box(10, score=0.2),
        box(30, score=0.1),
        box(20, category="bus"),
    ]
    car = scored(labels, boxes).analyses["car"]
    assert car.chosen == (0.3, 1, 1, 2)
    assert car.best_f1 == (0.2, 2, 1, 1)
    assert car.confused_with == {"bus": 1}

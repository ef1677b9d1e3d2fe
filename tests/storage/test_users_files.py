"""A run deletes and replaces only what a manifest lists, and leaves its inputs alone."""

import pytest

import highbeam
from highbeam.storage import files
from tests.nights import CARS, METRIC, Site

FOUND = CARS.with_columns(score=0.9)


@pytest.fixture
def evaluate(tmp_path):
    CARS.write_csv(truth := tmp_path / "truth.csv")
    FOUND.write_csv(default := tmp_path / "found.csv")

    def run(predictions=default):
        places = {"truth": truth, "predictions": predictions, "output": tmp_path / "out"}
        return highbeam.evaluate("boxes", **places, overwrite=True)

    return run


def mine(path):
    files.write(str(path), FOUND)
    return path, path.read_bytes()


def test_a_file_that_looks_like_match_records_is_kept(evaluate, tmp_path):
    path, content = mine(tmp_path / "out/matches/class=car/part-0.parquet")

    evaluate()
    run = evaluate()

    assert path.read_bytes() == content
    assert run.matches().height == 2 * CARS.height


@pytest.mark.parametrize(
    "name", ["report.html", "quality.blocked.json", "matches/class=car/part-00000.parquet"]
)
def test_a_file_with_the_name_of_one_of_the_runs_is_not_replaced(evaluate, tmp_path, name):
    path, content = mine(tmp_path / "out" / name)

    with pytest.raises(highbeam.InputError, match=f"{name} would be replaced"):
        evaluate()

    assert [file.path for file in files.list_files(str(tmp_path / "out"))] == [str(path)]
    assert path.read_bytes() == content


@pytest.mark.parametrize(
    ("name", "given"),
    [
        ("matches/class=car/part-0.parquet", "out/matches/class=car/part-0.parquet"),
        ("matches/class=car/part-0.parquet", "out/matches"),
        ("matches/class=car/part-0.parquet", "link/matches"),
        (".highbeam/found.parquet", "out/.highbeam/found.parquet"),
        ("found.parquet", "out"),
    ],
)
def test_an_input_where_the_run_is_written_is_refused(evaluate, tmp_path, name, given):
    path, content = mine(tmp_path / "out" / name)
    (tmp_path / "link").symlink_to("out")

    with pytest.raises(highbeam.InputError, match=r"is an input.*Choose another --output"):
        evaluate(tmp_path / given)

    assert path.read_bytes() == content


def test_an_input_may_lie_beside_the_runs_files(evaluate, tmp_path):
    path, content = mine(tmp_path / "out/found.parquet")

    assert evaluate(path).metrics[METRIC] == 1
    assert path.read_bytes() == content


def test_the_checks_of_a_blocked_run_give_way_to_the_next(evaluate, tmp_path):
    FOUND.with_columns(dx=-1.0).write_csv(unusable := tmp_path / "unusable.csv")

    for left in ("quality.json", "quality.blocked.json"):
        with pytest.raises(highbeam.QualityError):
            evaluate(unusable)
        assert (tmp_path / "out" / left).exists()
        assert all(check.passed for check in evaluate().checks())
    assert not (tmp_path / "out/quality.blocked.json").exists()


@pytest.mark.parametrize("name", ["report.html", "history.parquet", "metrics.parquet"])
def test_a_history_is_not_begun_over_a_file_with_the_name_of_a_view(tmp_path, command, name):
    site = Site(tmp_path)
    site.deliver(1, found=100)
    files.write(str(site.output / name), b"mine")

    ended = command(*site.arguments(1))

    assert (ended.status, (site.output / name).read_bytes()) == (2, b"mine")
    assert f"{name} would be replaced" in ended.stderr


def test_a_link_back_to_a_folder_above_is_not_followed(tmp_path):
    for name in ("a/1", "b/2"):
        files.write(str(tmp_path / name), b"")
    (tmp_path / "a/up").symlink_to(tmp_path)
    (tmp_path / "c").symlink_to("b")

    found = [files.relative(file.path, str(tmp_path)) for file in files.list_files(str(tmp_path))]

    assert found == ["a/1", "b/2", "c/2"]

import datetime
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from highbeam.reports.history_files import history_files
from highbeam.schemas.errors import InputError
from highbeam.schemas.history import Night, standing
from highbeam.storage import files
from highbeam.storage.history import History

VERSION_1 = Path(__file__).parent.parent / "fixtures" / "format-1" / "nightly" / "out" / "log"


def night(day, status="passed"):
    date = datetime.date(2026, 3, day)
    return Night(model="m", date=date, benchmark="boxes", attempt="a", status=status, reason="")


def days(nights):
    return {"days": bytes(each.date.day for each in nights)}


def record_at_once(folder):
    with ThreadPoolExecutor(8) as writers:
        list(writers.map(lambda day: History(folder, days).record(night(day)), range(1, 17)))
    return files.read_bytes(files.join(folder, "days"))


def test_writers_without_a_lock_lose_nothing(tmp_path):
    assert record_at_once(str(tmp_path)) == bytes(range(1, 17))


def test_a_view_of_an_older_log_does_not_stay(tmp_path):
    def overtaken(nights):
        if len(nights) == 1:
            History(str(tmp_path), days).record(night(2))
        return days(nights)

    History(str(tmp_path), overtaken).record(night(1))
    assert (tmp_path / "days").read_bytes() == bytes([1, 2])


def test_the_last_entry_of_a_night_stands(tmp_path):
    history = History(str(tmp_path), days)
    for each in (night(2, "missing"), night(1), night(2, "failed")):
        history.record(each)
    assert standing(history.attempts()) == [night(1), night(2, "failed")]


@pytest.mark.parametrize("model", ["..", "a/b", ".hidden", "<b>"])
def test_any_model_name_is_one_visible_folder(tmp_path, model):
    _, name, _, _ = History(str(tmp_path), days).new_attempt(model, night(1).date).split("/")
    assert not name.startswith(".")


def test_a_history_of_format_1_opens(tmp_path):
    shutil.copytree(VERSION_1, tmp_path / "log")
    history = History(str(tmp_path), history_files)
    history.refresh()
    nights = standing(history.attempts())
    assert [each.status for each in nights] == ["passed", "failed", "missing"]
    assert [each.accepted for each in nights] == [nights[0].date, None, None]
    assert nights[1].changes["mAP@0.5"].change == pytest.approx(-1 / 3)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "2026-03-04: lidar has no predictions." in page
    assert "Higher is better." in page


@pytest.mark.parametrize(
    ("content", "message"), [('{"format_version": 3}', "Upgrade highbeam"), ("{", "is damaged")]
)
def test_a_newer_or_damaged_entry_is_refused(tmp_path, content, message):
    files.write(f"{tmp_path}/log/00000001-0123abcd.json", content.encode())
    with pytest.raises(InputError, match=message):
        History(str(tmp_path), days).require_usable()


def test_a_folder_with_another_report_is_refused(tmp_path):
    (tmp_path / "report.html").touch()
    with pytest.raises(InputError, match="a folder of its own"):
        History(str(tmp_path), days).require_usable()

"""The nightly job against a model of it, through random nights, reruns, interruptions and edits."""

import random
from collections import Counter
from typing import NamedTuple

import pytest

from highbeam.pipelines.nightly import night
from highbeam.pipelines.nightly.candidates import Candidate
from tests.nights import CARS, METRIC, Site, interrupt

GATE = 0.051  # No change is exactly this.


class Verdict(NamedTuple):
    passed: bool
    found: int
    labels: int


class Model:
    """Predictions that find `found` of `labels` cars, and nothing else, score their ratio."""

    def __init__(self, site, command, monkeypatch, seed):
        self.site, self.command, self.monkeypatch = site, command, monkeypatch
        self.random, self.seen = random.Random(seed), Counter()
        self.today, self.labels = 0, CARS.height
        self.delivered, self.verdicts = {}, {}

    def next_night(self):
        self.today += 1
        self.deliver(self.today)
        self.run(self.today)

    def rerun(self):
        day = self.recent_day()
        if day not in self.delivered or self.random.random() < 0.5:
            self.deliver(day)
        self.run(day, *self.random.choice([(), ("--overwrite",)]))

    def interrupt(self):
        if (day := self.recent_day()) not in self.delivered:
            return
        with self.monkeypatch.context() as patch:
            if self.random.random() < 0.5:
                patch.setattr(Candidate, "evaluate", interrupt)
            else:
                patch.setattr(night, "compare_runs", interrupt)
                patch.setattr(night, "judge_run", interrupt)
            status = self.command(*self.site.arguments(day), "--overwrite").status
        assert status in (130, 2)  # It may end as uncompared before it gets that far.

    def truncate(self):
        path = self.site.deliver(day := self.recent_day(), found=100)
        path.write_bytes(path.read_bytes()[:20])
        self.delivered.pop(day, None)
        assert self.command(*self.site.arguments(day)).status in (2, 3)

    def clear_away(self):
        self.site.deliver(day := self.recent_day(), found=1).unlink()
        self.delivered.pop(day, None)

    def edit_truth(self):
        self.labels += 1
        self.site.add_labels(self.labels - CARS.height)

    def recent_day(self):
        return self.random.randint(max(self.today - 2, 1), self.today)

    def passed_before(self, day):
        return {date: each for date, each in self.verdicts.items() if date < day and each.passed}

    def deliver(self, day):
        passed = self.passed_before(day)
        before = passed[max(passed)].found if passed else 100
        found = before + self.random.choice([-30, -8, -5, 4])
        self.delivered[day] = found = min(max(found, 1), CARS.height)
        self.site.deliver(day, found)

    def run(self, day, *flags):
        ended = self.command(*self.site.arguments(day), *flags)
        verdict = Verdict(ended.status == 0, self.delivered[day], self.labels)
        if "nothing has changed" in ended.stderr:
            assert verdict == self.verdicts[day]
            return
        assert ended.status in self.allowed(day), ended.stdout
        self.seen[ended.status] += 1
        if ended.status in (0, 4):
            self.verdicts[day] = verdict

    def allowed(self, day):
        if not (passed := self.passed_before(day)):
            assert day == 1
            return {0}
        best = max(each.found for each in passed.values())
        judged = 4 if (best - self.delivered[day]) / self.labels > GATE else 0
        at_hand = all(
            each.labels == self.labels or self.delivered.get(date) == each.found
            for date, each in passed.items()
        )
        return {judged} if at_hand else {judged, 2}


def play(tmp_path, command, monkeypatch, seed, nights):
    gates = [{"metric": METRIC, "max_regression": GATE}]
    site = Site(tmp_path, gates=gates, allow_identical=True)
    model = Model(site, command, monkeypatch, seed)
    events = [model.rerun, model.interrupt, model.truncate, model.clear_away, model.edit_truth]
    for _ in range(nights):
        model.next_night()
        for event in model.random.choices(events, [3, 3, 1, 0.5, 3], k=2):
            event()
    return model.seen


def test_no_night_passes_that_is_worse_than_the_best_that_passed(tmp_path, command, monkeypatch):
    assert {0, 4} <= play(tmp_path, command, monkeypatch, seed=1, nights=4).keys()


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2, 6))
def test_nor_does_one_in_a_longer_history(tmp_path, command, monkeypatch, seed):
    assert play(tmp_path, command, monkeypatch, seed, nights=12).total() >= 12

"""The words around the figures."""

import pytest

from highbeam.reports.glossary import terms_of
from highbeam.reports.latex import latex_table
from highbeam.schemas.checks import state_failure
from highbeam.schemas.display import Page, Section, Table


def test_a_term_is_explained_in_any_case_and_within_a_metrics_name():
    table = Table(
        "", ["run", "ids", "Frag", "faf", "amota_car", "vad/collision_1s", "mate_2.0"], []
    )
    terms = terms_of(Page("", "", "neutral", sections=[Section("", [table])]))
    assert list(terms) == ["ATE, mATE", "amota", "ids", "Frag", "faf", "collision"]


def test_greek_letters_and_relations_are_written_as_pdflatex_takes_them():
    written = latex_table(Table("", ["run"], [["α≥1, λ Ω"]]))  # noqa: RUF001
    assert r"$\alpha$$\geq$1, $\lambda$ $\Omega$" in written


@pytest.mark.parametrize(
    ("counts", "problem", "said"),
    [
        ((1, 1), "runs have only high scores", "the run has only high scores"),
        ((1, 2000), "samples are missing", "1 of 2,000 samples are missing"),
    ],
)
def test_a_check_on_the_whole_run_counts_nothing(counts, problem, said):
    assert state_failure(*counts, problem) == said

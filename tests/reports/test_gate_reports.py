from datetime import UTC, datetime
from html import unescape
from importlib import resources
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st
from lxml import etree
from markdown_it import MarkdownIt

from highbeam.reports.gates import render_junit
from highbeam.reports.markdown import markdown_table
from highbeam.schemas.display import Table
from highbeam.schemas.gates import GateResult


def test_junit_has_a_case_for_each_gate():
    outcomes = ["passed", "failed", "skipped", "failed"]
    results = [GateResult("AP/<a>&\x00\uffff", "min 1", each, "why") for each in outcomes]
    suite = ElementTree.fromstring(render_junit("boxes", results)).find("testsuite")
    assert [suite.get(name) for name in ("tests", "failures", "skipped")] == ["4", "2", "1"]
    assert [case[0].tag for case in suite] == ["system-out", "failure", "skipped", "failure"]
    assert suite[1].get("name").startswith("AP/<a>&")
    assert suite[1][0].get("message") == "why"


def test_junit_has_times_and_the_type_of_a_failure():
    began = datetime.now(UTC).replace(microsecond=0, tzinfo=None)
    root = ElementTree.fromstring(render_junit("boxes", [GateResult("AP", "min 1", "failed", "")]))
    (suite,) = root
    assert [element.get("time") for element in (root, suite, suite[0])] == ["0"] * 3
    assert datetime.fromisoformat(suite.get("timestamp")) >= began
    assert suite.find("testcase/failure").get("type") == "GateError"


@pytest.mark.parametrize("outcomes", [[], ["passed", "failed", "skipped"]])
@pytest.mark.parametrize("dialect", ["Any", "PyTest"])
def test_junit_is_valid_by_a_published_schema(dialect, outcomes):
    published = resources.files("pyEDAA.Reports.Resources") / f"{dialect}-JUnit.xsd"
    schema = etree.XMLSchema(etree.fromstring(published.read_bytes()))
    results = [GateResult("AP/<a>&\x00", "min 1", each, "why") for each in outcomes]
    schema.assertValid(etree.fromstring(render_junit("boxes", results)))


@given(
    st.lists(st.sampled_from([*"a1_*|`<>[]()!#&;\\~ ", "<b>", "&lt;", "http://a.b"])).map("".join)
)
def test_any_text_stays_text_in_a_markdown_table(text):
    table = markdown_table(Table("Title", ["name", "value"], [[text, 1]]))
    page = MarkdownIt().enable(["table", "strikethrough"]).render(table)
    cell = page.split("<td>")[1].split("</td>")[0]
    assert "<" not in cell
    assert unescape(cell) == text.strip()
    assert "<td>1</td>" in page

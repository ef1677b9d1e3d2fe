from html import unescape
from xml.etree import ElementTree

from hypothesis import given
from hypothesis import strategies as st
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

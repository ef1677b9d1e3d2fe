"""The outcomes of gates, as a table and as JUnit XML."""

import datetime
import re
from collections.abc import Sequence
from xml.etree import ElementTree

from highbeam.schemas.display import Table, Tone, printable
from highbeam.schemas.gates import GateResult

_TONES: dict[str, Tone] = {"passed": "good", "failed": "bad", "skipped": "neutral"}
_ELEMENTS = {"passed": "system-out", "failed": "failure", "skipped": "skipped"}


def gate_table(results: Sequence[GateResult]) -> Table:
    """Failed gates come first."""
    ordered = sorted(results, key=lambda gate: not gate.failed)
    return Table(
        "Gates",
        ["outcome", "metric", "rule", "why"],
        [[gate.outcome, gate.subject, gate.rule, gate.reason] for gate in ordered],
        tones=[_TONES[gate.outcome] for gate in ordered],
    )


def render_junit(name: str, results: Sequence[GateResult]) -> bytes:
    """One test case a gate, in the suite `highbeam.NAME`."""
    outcomes = [gate.outcome for gate in results]
    counts = {
        "tests": str(len(results)),
        "failures": str(outcomes.count("failed")),
        "errors": "0",
        "time": "0",  # A gate only looks up a figure.
    }
    title = _xml_text(f"highbeam.{name}")
    root = ElementTree.Element("testsuites", counts)
    suite = ElementTree.SubElement(root, "testsuite", counts, name=title)
    suite.set("skipped", str(outcomes.count("skipped")))
    # In UTC. Ant's schema allows no time zone here.
    suite.set("timestamp", f"{datetime.datetime.now(datetime.UTC):%Y-%m-%dT%H:%M:%S}")
    for gate in results:
        case_name, reason = _xml_text(f"{gate.subject}: {gate.rule}"), _xml_text(gate.reason)
        case = ElementTree.SubElement(suite, "testcase", classname=title, name=case_name, time="0")
        details = {} if gate.outcome == "passed" else {"message": reason}
        details |= {"type": "GateError"} if gate.failed else {}
        ElementTree.SubElement(case, _ELEMENTS[gate.outcome], details).text = reason
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, encoding="utf-8", xml_declaration=True)) + b"\n"


def _xml_text(text: str) -> str:
    """XML has no way to write control characters, surrogates, U+FFFE or U+FFFF."""
    return re.sub(r"[\ud800-\udfff\ufffe\uffff]", "\ufffd", printable(text))

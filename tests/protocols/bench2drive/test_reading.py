import gzip
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from highbeam.protocols.bench2drive.comfort import Trace
from highbeam.protocols.bench2drive.reading.leaderboard import (
    find_outputs,
    read_results,
    read_trace,
)
from highbeam.protocols.bench2drive.reading.routes import read_junctions, read_routes
from highbeam.schemas.errors import InputError
from tests.driving import collision, record, write_results

XML = """<?xml version='1.0' encoding='utf-8'?>
<routes>
  <route id="007" town="Town12">
    <scenarios><scenario type="Accident"/><scenario type="B"/></scenarios>
  </route>
  <route id="8" town="Town13"/>
</routes>"""


def drives(path):
    return read_results([str(path)], str(path))[0].drop("file")


def test_results_read_alike_however_they_were_saved(tmp_path):
    plain = write_results(tmp_path / "a.json", record("007"), collision(2, rep=1))
    document = json.loads(plain.read_text()) | {"values": [float("nan")]}
    text = "\ufeff\r\n" + json.dumps(document, indent="\t", sort_keys=True).replace("\n", "\r\n")
    (saved := tmp_path / "é [1].json.gz").write_bytes(gzip.compress(text.encode()))
    assert drives(saved).equals(drives(plain))
    assert drives(plain).select("sample", "repetition").rows() == [("007", 0), ("2", 1)]


@settings(max_examples=40)
@given(
    st.from_regex(r"[0-9A-Za-z_]{1,8}", fullmatch=True),
    st.integers(0, 99),
    st.lists(st.integers(0, 10**7)),
)
def test_ids_and_percentages_survive_the_round_trip(tmp_path_factory, route, rep, hundredths):
    percents = [each / 100 for each in hundredths]
    messages = [f"Average speed is {each}% of the surrounding traffic's one" for each in percents]
    path = tmp_path_factory.getbasetemp() / "round_trip.json"
    write_results(path, record(route, rep=rep, min_speed_infractions=messages))
    assert drives(path).select("sample", "repetition", "speed_percents").row(0) == (
        route,
        rep,
        percents,
    )


@settings(max_examples=150)
@given(
    st.integers(0, 400),
    st.integers(0, 5),
    st.sampled_from(["", "NaN", '"', "[", "null", "\\ud800", "1e999"]),
)
def test_a_damaged_file_is_read_or_refused_by_name(tmp_path_factory, start, length, patch):
    path = write_results(tmp_path_factory.getbasetemp() / "damaged.json", collision(1))
    text = path.read_text()
    path.write_text(text[:start] + patch + text[start + length :])
    try:
        outcome = drives(path).height <= 1
    except InputError as error:
        outcome = "damaged.json" in str(error)
    assert outcome


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"_checkpoint": {"records": [{"route_id": "Rou', "cut short"),
        ('{"_checkpoint": {"records": [{"route_id": 1}]}}', r"records\[0\].route_id"),
        ('{"results": {}}', "no leaderboard results"),
        ('{"a": ' * 100_000, "not valid JSON"),
    ],
    ids=range(4),
)
def test_an_unreadable_result_file_is_refused(tmp_path, text, message):
    (path := tmp_path / "a.json").write_text(text)
    with pytest.raises(InputError, match=message):
        drives(path)


def test_results_are_found_at_any_depth_but_not_among_an_agents_frames(tmp_path):
    for name in (
        "a.json",
        "gpu1/b.json",
        "merged_ability.json",
        "d/metric_info.json",
        "d/meta/1.json",
    ):
        write_results(tmp_path / name)
    assert find_outputs(str(tmp_path), None) == (
        [f"{tmp_path}/a.json", f"{tmp_path}/gpu1/b.json"],
        {"d": f"{tmp_path}/d/metric_info.json"},
    )


def test_the_routes_xml_and_a_spreadsheets_table_read_alike(tmp_path):
    (xml := tmp_path / "routes.xml").write_text(XML)
    table = "\ufeffTown;Route_ID;note;Scenario_Type\r\n"
    table += "Town12;007.0;x;Accident\r\n\r\nTown13;RouteScenario_8;y;\r\n"
    (csv := tmp_path / "routes.csv").write_text(table)
    expected = [("007", "Town12", "Accident", None, 0), ("8", "Town13", None, None, 1)]
    assert read_routes(str(xml)).rows() == read_routes(str(csv)).rows() == expected


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("r.xml", XML.replace('"8"', '"007"'), "entries 1 and 2 are both route 007"),
        ("r.xml", XML.replace('id="8"', ""), "entry 2 has no route id"),
        ("r.xml", XML[:-5], "not a plain XML"),
        ("r.xml", '<!DOCTYPE r [<!ENTITY a "b">]><routes>&a;</routes>', "not a plain XML"),
        ("r.xml", "<routes/>", "lists no route"),
        ("r.csv", "route_id,town\n1,Town12\n", "scenario_type"),
    ],
    ids=range(6),
)
def test_bad_routes_are_refused(tmp_path, name, text, message):
    (path := tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=message):
        read_routes(str(path))


@pytest.mark.parametrize("value", ["45", "-0.1", "half"])
def test_a_junction_completion_must_be_a_fraction(tmp_path, value):
    (path := tmp_path / "j.csv").write_text(f"route_id,junction_completion\n1,{value}\n")
    with pytest.raises(InputError, match=f"junction_completion.*{value}"):
        read_junctions(str(path))


@given(st.permutations(range(12)))
def test_a_trace_follows_its_step_numbers_in_any_key_order(tmp_path_factory, order):
    path = tmp_path_factory.getbasetemp() / "metric_info.json"
    path.write_text(
        json.dumps({step: dict.fromkeys(Trace._fields, (step, 0, 0)) for step in order})
    )
    assert read_trace(str(path)).acceleration[:, 0].tolist() == list(range(12))


@settings(max_examples=40)
@given(
    st.dictionaries(st.integers(0, 10**6), st.floats(0, 2), max_size=4),
    st.sampled_from(["{}", " {} ", '"{}"', "{}.0", "RouteScenario_{}", "RouteScenario_{}_rep3"]),
    st.sampled_from(",;\t"),
)
def test_junctions_survive_any_spelling_of_their_routes(tmp_path_factory, shares, form, between):
    rows = [("route_id", "junction_completion")]
    rows += [(form.format(route), repr(share)) for route, share in shares.items()]
    path = tmp_path_factory.getbasetemp() / "junctions.csv"
    path.write_text("\n".join(map(between.join, rows)))
    assert read_junctions(str(path)).rows() == [(str(key), shares[key]) for key in shares]

import numpy as np

from highbeam.reports import charts
from highbeam.reports.html import render_page, with_banner
from highbeam.schemas.display import Chart, Page, Section, Series, Table


def page(*items):
    return render_page(Page("Title", "Fine.", "good", sections=[Section("Part", items)])).decode()


def chart(kind, *series):
    return Chart("Chart", kind, "x", "y", series)


def points(*series):
    return charts.lines(chart("line", *series), charts.Colours())["series"][0]


def test_users_text_is_no_markup():
    text = "</script><script>"
    html = page(Table(text, [text], [[text]]), chart("line", Series(text, [text], [1.0])))
    assert text not in html


def test_a_link_is_always_a_relative_path():
    html = page(Table("T", ["a"], [["x"]], links={0: ["javascript:a b#c"]}))
    assert 'href="./javascript%3Aa%20b%23c"' in html


def test_what_is_no_number_breaks_a_line():
    values = np.array([0.5, np.nan, 1, np.inf, 0], np.float32)
    assert points(Series("s", np.arange(5), values))["paths"] == [
        "0.0,50.0",
        "50.0,100.0",
        "100.0,0.0",
    ]


def test_ids_lie_in_their_order_and_dates_by_their_distance():
    for names, middle in (
        (["000123", "9", "10"], 50),
        (["2026-01-01", "2026-01-02", "2026-01-11"], 13.64),
    ):
        assert points(Series("s", names, [1.0] * 3))["points"][1][0] == middle


def test_a_series_keeps_its_colour_and_shares_it_with_no_neighbour():
    colours = charts.Colours()
    car, _ = colours.of(["car", "bus"])
    truck, car_again = colours.of(["truck", "car"])
    assert car_again == car != truck


def test_heat_map_rows_line_up_by_column_name():
    drawn = charts.heatmap(
        chart("heatmap", Series("r", ["a", "b"], [1, -2]), Series("s", ["b"], [4]))
    )
    assert drawn["rows"] == [("r", [("1", 0.25), ("-2", -0.5)]), ("s", [("-", 0), ("4", 1)])]


def test_a_bar_starts_at_zero_and_has_its_interval():
    drawn = charts.bars(
        chart("bar", Series("s", ["a"], [-0.2], low=[-0.4], high=[0.1])), charts.Colours()
    )
    (bar,) = drawn["groups"]["a"]
    assert (drawn["zero"], bar["span"], bar["interval"]) == (80, [40, 80], [0, 100])


def test_a_later_verdict_takes_the_colour_and_can_be_replaced():
    failed = with_banner(page().encode(), "It <failed>.", "bad", {"Back": "../report.html"})
    assert b"It &lt;failed&gt;." in failed
    assert b'class="verdict good"' not in failed
    assert with_banner(failed, "Passed.", "good", {}) == with_banner(
        page().encode(), "Passed.", "good", {}
    )

import json
import re

import numpy as np

from highbeam.reports.charts import Colours, figure
from highbeam.reports.html import render_page
from highbeam.schemas.display import Chart, Page, Section, Series, Table


def page(*items):
    return render_page(Page("Title", "Fine.", "good", sections=[Section("Part", items)])).decode()


def draw(kind, *series, colours=None):
    return figure(Chart("Chart", kind, "x", "y", series), colours or Colours())


def test_a_page_without_charts_carries_no_script():
    assert "<script" not in page(Table("<script>", ["<script>"], [["<script>"]]))


def test_a_link_is_always_a_relative_path():
    html = page(Table("T", ["a"], [["x"]], links=["javascript:a b#c"]))
    assert 'href="./javascript%3Aa%20b%23c"' in html


def test_figures_are_strict_json_whatever_the_numbers():
    values = np.array([0.5, np.nan, np.inf], np.float32)
    html = page(Chart("C", "line", "x", "y", [Series("s", np.arange(3), values)]))
    (drawn,) = json.loads(re.search(r'application/json">(.*?)</script>', html)[1])
    assert (drawn["data"][0]["x"], drawn["data"][0]["y"]) == ([0, 1, 2], [0.5, None, None])


def test_ids_that_look_like_numbers_stay_categories():
    assert draw("line", Series("s", ["000123"], [1.0]))["layout"]["xaxis"]["type"] == "category"


def test_a_series_keeps_its_colour_and_shares_it_with_no_neighbour():
    def colours_of(*names):
        drawn = draw("line", *(Series(name, [], []) for name in names), colours=colours)
        return [trace["line"]["color"] for trace in drawn["data"]]

    colours = Colours()
    car, _ = colours_of("car", "bus")
    truck, car_again = colours_of("truck", "car")
    assert car_again == car != truck


def test_heat_map_rows_line_up_by_column_name():
    drawn = draw("heatmap", Series("r", ["a", "b"], [1, 2]), Series("s", ["b"], [3]))
    assert drawn["data"][0]["z"] == [[1, 2], [None, 3]]


def test_an_interval_is_drawn_from_its_point():
    (trace,) = draw("bar", Series("s", ["a"], [0.5], low=[0.25], high=[1.0]))["data"]
    assert (trace["error_y"]["arrayminus"], trace["error_y"]["array"]) == ([0.25], [0.5])


def test_bars_with_long_names_lie_down_with_their_intervals():
    names = [f"construction vehicle {n}" for n in range(4)]
    drawn = draw("bar", Series("s", names, [0.5] * 4, low=[0.25] * 4, high=[1.0] * 4))
    (trace,) = drawn["data"]
    assert (trace["y"], trace["x"], trace["error_x"]["array"]) == (names, [0.5] * 4, [0.5] * 4)
    assert drawn["layout"]["xaxis"]["title"]["text"] == "y"

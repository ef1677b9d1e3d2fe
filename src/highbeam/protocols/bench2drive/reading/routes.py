"""The routes of a driving benchmark: the leaderboard's XML, or a table."""

from xml.etree.ElementTree import ParseError

import polars as pl
from defusedxml import DefusedXmlException, ElementTree

from highbeam.formats.tables import Column, read_small_table
from highbeam.protocols.bench2drive.reading.leaderboard import MAX_FILE_BYTES, ROUTE_ID
from highbeam.schemas.errors import InputError
from highbeam.storage import files

_ROUTE = Column("route_id", pl.String)
_ROUTES = (
    _ROUTE,
    Column("town", pl.String, aliases=("town_name",)),
    Column("scenario_type", pl.String),
    Column("weather", pl.String, required=False, aliases=("weather_id",)),
)
_JUNCTIONS = (_ROUTE, Column("junction_completion", pl.Float64))
_MAX_JUNCTION_COMPLETION = 2
"""The official figure looks 8 m past the junction, so it may exceed 1. Beyond this is a percent."""


def read_routes(path: str) -> pl.DataFrame:
    """`sample`, `truth_row`, `town`, `scenario_type` and `weather`, which is null if not given."""
    is_xml = path.lower().removesuffix(".gz").endswith(".xml")
    table = _by_route(_read_xml(path) if is_xml else read_small_table(path, _ROUTES), path)
    if table.is_empty():
        raise InputError(f"{path} lists no route.")
    texts = (
        (pl.col(name) if name in table else pl.lit(None, pl.String))
        .str.strip_chars()
        .replace("", None)
        .alias(name)
        for name in ("town", "scenario_type", "weather")
    )
    return table.select("sample", *texts, truth_row=pl.int_range(pl.len()))


def read_junctions(path: str | None) -> pl.DataFrame:
    """`sample` and `junction_completion`: the fraction of the route that clears its junction."""
    if path is None:
        return pl.DataFrame(schema={"sample": pl.String, "junction_completion": pl.Float64})
    table = _by_route(read_small_table(files.absolute(path), _JUNCTIONS), path)
    table = table.select("sample", "junction_completion")
    for route, value in table.iter_rows():
        if value is not None and not 0 <= value <= _MAX_JUNCTION_COMPLETION:
            raise InputError(
                f"{path}: route {route} has the junction_completion {value}. "
                "Give it as a fraction of the route, such as 0.45."
            )
    return table


def _read_xml(path: str) -> pl.DataFrame:
    try:
        root = ElementTree.fromstring(files.read_text(path, MAX_FILE_BYTES).lstrip())
    except (ParseError, DefusedXmlException) as error:
        raise InputError(f"{path} is not a plain XML file of routes: {error}.") from None
    rows = []
    for route in root.findall("route"):
        # As officially, a route's first scenario is its type.
        scenario = route.find("scenarios/scenario")
        kind = None if scenario is None else scenario.get("type")
        rows.append((route.get("id"), route.get("town"), kind))
    schema = dict.fromkeys(("route_id", "town", "scenario_type"), pl.String)
    return pl.DataFrame(rows, schema, orient="row")


def _by_route(table: pl.DataFrame, path: str) -> pl.DataFrame:
    """Adds `sample`: the bare id, whether it was written `1711` or `RouteScenario_1711_rep0`."""
    places: dict[str, int] = {}
    for place, route_id in enumerate(table["route_id"], 1):
        # A data frame with a gap writes its whole numbers as `1711.0`.
        if not (name := ROUTE_ID.fullmatch((route_id or "").strip().removesuffix(".0"))):
            raise InputError(f"{path}: entry {place} has no route id.")
        if (first := places.setdefault(name["route"], place)) != place:
            raise InputError(
                f"{path}: entries {first} and {place} are both route {name['route']}. List it once."
            )
    return table.with_columns(sample=pl.Series(list(places), dtype=pl.String))

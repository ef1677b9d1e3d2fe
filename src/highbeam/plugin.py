"""All that the author of a benchmark imports. Each of these names is a promise."""

from highbeam.detection.benchmark import BoxBenchmark
from highbeam.detection.paired_tables import plan_tables, read_tables
from highbeam.detection.settings import DetectionSettings
from highbeam.detection.view import Matching
from highbeam.driver.contract import check_contract
from highbeam.formats.splits import read_split
from highbeam.formats.tables import Column
from highbeam.quality.coverage import cover
from highbeam.schemas.abilities import Resampling, SecondPass
from highbeam.schemas.benchmark import (
    Batch,
    Benchmark,
    Job,
    Names,
    Plan,
    Scale,
    Scores,
    Totals,
    Wording,
)
from highbeam.schemas.bootstrap import Statistic
from highbeam.schemas.checks import Check, Finding
from highbeam.schemas.display import Chart, Section, Series, Table
from highbeam.schemas.errors import InputError
from highbeam.schemas.planning import Pending, Round
from highbeam.schemas.settings import Settings
from highbeam.storage.files import list_files, open_file

__all__ = [
    "Batch",
    "Benchmark",
    "BoxBenchmark",
    "Chart",
    "Check",
    "Column",
    "DetectionSettings",
    "Finding",
    "InputError",
    "Job",
    "Matching",
    "Names",
    "Pending",
    "Plan",
    "Resampling",
    "Round",
    "Scale",
    "Scores",
    "SecondPass",
    "Section",
    "Series",
    "Settings",
    "Statistic",
    "Table",
    "Totals",
    "Wording",
    "check_contract",
    "cover",
    "list_files",
    "open_file",
    "plan_tables",
    "read_split",
    "read_tables",
]

"""All that the author of a benchmark imports. Each of these names is a promise."""

from highbeam.comparison.bootstrap import mean_of_known
from highbeam.detection.benchmark import BoxBenchmark
from highbeam.detection.box_tables import BOX, check_boxes, plan_boxes, read_boxes
from highbeam.detection.class_records import Part
from highbeam.detection.diagnosis import neighbours_by_distance
from highbeam.detection.evaluator import DetectionEvaluator
from highbeam.detection.linear_curve import precision_at
from highbeam.detection.mistakes import Recogniser
from highbeam.detection.paired_tables import plan_shards, plan_tables, read_tables
from highbeam.detection.ranking import Ranked, mean_over_hits
from highbeam.detection.settings import DetectionSettings
from highbeam.detection.view import Matching, RecordColumns
from highbeam.driver.contract import check_contract
from highbeam.formats.splits import read_split
from highbeam.formats.tables import Column, index_table, is_table, read_small_table
from highbeam.quality.coverage import check_any_label, check_any_prediction, cover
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
from highbeam.schemas.display import Box, Chart, Section, Series, Table, TopView, Trail
from highbeam.schemas.errors import InputError
from highbeam.schemas.planning import Pending, Round, after, together
from highbeam.schemas.settings import Settings, TableSettings
from highbeam.schemas.slices import SCHEMA as SLICE_SCHEMA
from highbeam.schemas.slices import SLICES
from highbeam.storage.files import list_files, open_file, read_text

__all__ = [
    "BOX",
    "SLICES",
    "SLICE_SCHEMA",
    "Batch",
    "Benchmark",
    "Box",
    "BoxBenchmark",
    "Chart",
    "Check",
    "Column",
    "DetectionEvaluator",
    "DetectionSettings",
    "Finding",
    "InputError",
    "Job",
    "Matching",
    "Names",
    "Part",
    "Pending",
    "Plan",
    "Ranked",
    "Recogniser",
    "RecordColumns",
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
    "TableSettings",
    "TopView",
    "Totals",
    "Trail",
    "Wording",
    "after",
    "check_any_label",
    "check_any_prediction",
    "check_boxes",
    "check_contract",
    "cover",
    "index_table",
    "is_table",
    "list_files",
    "mean_of_known",
    "mean_over_hits",
    "neighbours_by_distance",
    "open_file",
    "plan_boxes",
    "plan_shards",
    "plan_tables",
    "precision_at",
    "read_boxes",
    "read_small_table",
    "read_split",
    "read_tables",
    "read_text",
    "together",
]

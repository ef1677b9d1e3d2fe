"""The checks of Bench2Drive."""

from highbeam.schemas.checks import Check

EMPTY_FILES = Check(
    "empty_files",
    "warning",
    "result files hold no route",
    "The evaluator stopped before it wrote a record. Run those routes again.",
)
OTHER_FILES = Check(
    "other_files",
    "warning",
    "JSON files have no _checkpoint, and are ignored",
    "Check that --predictions holds the files that the evaluator's --checkpoint named.",
)
BAD_SCORE = Check(
    "bad_score",
    "error",
    "records have a score outside its range",
    "score_route and score_composed lie in 0 to 100, and score_penalty in 0 to 1.",
)
INCONSISTENT_SCORES = Check(
    "inconsistent_scores",
    "warning",
    "records have scores that do not follow from their infractions",
    "The stored scores are used. Check that the evaluator has Bench2Drive's penalties.",
)
UNREADABLE_SPEED = Check(
    "unreadable_speed",
    "warning",
    "records have a minimum-speed message without a percentage",
    "Efficiency leaves those messages out.",
)
COPIED_ROUTES = Check(
    "copied_routes",
    "warning",
    "records repeat an identical one, and count once",
    "A merged.json beside its parts does this. The official script counts other copies twice.",
)
REPEATED_ROUTES = Check(
    "repeated_routes",
    "error",
    "routes have records that differ",
    "Remove the stale files, or --set repeated_routes=first, last (by file name) or best.",
)
REPEATED_ROUTES_SETTLED = Check(
    "repeated_routes",
    "warning",
    "routes have records that differ, of which one counts",
    "The setting repeated_routes chose it. The records' file and row say which.",
)
UNEVEN_REPETITIONS = Check(
    "uneven_repetitions",
    "warning",
    "routes have fewer repetitions than others",
    "A route scores the mean of the repetitions that it has.",
)
CRASHED_ROUTES = Check(
    "crashed_routes",
    "warning",
    "records end in a crash of the simulator or the agent",
    "They count with their stored scores, as they do officially. Consider running them again.",
)
TOO_MANY_ROUTES = Check(
    "too_many_routes",
    "error",
    "runs have more routes than the setting routes",
    "Give the routes as --truth, or their number with --set routes=N.",
)
ROUTE_MISMATCH = Check(
    "route_mismatch",
    "warning",
    "records have another town or scenario type than the truth",
    "The truth's are used. Check that --truth is the routes file that was driven.",
)
UNKNOWN_SCENARIO = Check(
    "unknown_scenario",
    "warning",
    "routes have a scenario type that belongs to no ability",
    "They count towards every metric but the abilities.",
)
UNUSABLE_TRACE = Check(
    "unusable_trace",
    "warning",
    "records have no usable metric_info.json",
    "Comfort is the mean over the other routes.",
)
MISSING_JUNCTIONS = Check(
    "missing_junctions",
    "warning",
    "Traffic_Signs routes are not in the table of junctions",
    "Traffic_Signs is given as bounds until the table lists them.",
)

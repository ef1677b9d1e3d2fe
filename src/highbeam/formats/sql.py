"""DuckDB, as a parser and calculator that reaches no network and no file."""

from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import duckdb


def connect() -> "duckdb.DuckDBPyConnection":
    """A connection for the calling thread, on which its queries run."""
    return _database().cursor()


@cache
def _database() -> "duckdb.DuckDBPyConnection":
    """One per process: opening a database takes as long as parsing megabytes."""
    import duckdb

    return duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "python_enable_replacements": False,
            "temp_directory": "",
            "enable_external_access": False,
            "lock_configuration": True,
            "threads": 1,
        }
    )

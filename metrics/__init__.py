"""Pure functions on arrays and tables: no engine and no I/O."""

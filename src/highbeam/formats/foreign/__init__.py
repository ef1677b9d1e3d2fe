"""Other tools' formats of boxes, which `highbeam convert` turns into the flat table."""

"""One module a benchmark that wires its steps, and the launcher that runs them."""

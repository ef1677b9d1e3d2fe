"""The benchmarks, each in a folder of its own, and what their readers and evaluators share."""

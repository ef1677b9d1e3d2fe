from importlib.util import find_spec

# `make test-torch` has PyTorch, and fails if it collects nothing.
collect_ignore_glob = [] if find_spec("torch") else ["test_*.py"]

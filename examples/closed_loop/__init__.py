"""An illustration of a robustness study, on a synthetic toy world. Its scores mean nothing."""

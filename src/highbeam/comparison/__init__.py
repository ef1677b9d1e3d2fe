"""What changed between two runs: the paired bootstrap, and regression gates."""

"""What the box benchmarks share."""

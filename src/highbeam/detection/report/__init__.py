"""The sections that every box benchmark adds to its report."""

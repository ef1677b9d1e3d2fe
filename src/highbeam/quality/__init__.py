"""Checks on inputs and results, and the expectation suites that judge them."""

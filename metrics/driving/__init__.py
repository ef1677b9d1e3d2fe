"""Closed-loop driving: route scores, abilities, comfort and robustness."""

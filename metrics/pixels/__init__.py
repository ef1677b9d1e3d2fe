"""Scores of pixel masks."""

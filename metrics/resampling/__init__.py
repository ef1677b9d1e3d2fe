"""Intervals from a paired bootstrap, and metrics under resampling weights."""

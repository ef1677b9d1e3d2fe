"""Waymo's files and flat tables, as rows of boxes."""

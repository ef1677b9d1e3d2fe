"""Overlap of boxes: areas, volumes and IoU for paired rows."""

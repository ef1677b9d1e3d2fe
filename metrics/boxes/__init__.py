"""Oriented 3D boxes by IoU."""

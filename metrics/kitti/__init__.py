"""The KITTI object benchmark: roles, overlaps, the two matching passes and the curves."""

"""KITTI label and result files."""

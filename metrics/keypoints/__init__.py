"""The repeatability of 3D keypoint detectors."""

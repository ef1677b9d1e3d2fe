"""The files of the 3D keypoint benchmark."""

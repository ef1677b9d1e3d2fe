"""Part segmentation: the IoU of each part of a shape, and its means."""

"""Point-mask instance segmentation: overlaps, matching and average precision."""

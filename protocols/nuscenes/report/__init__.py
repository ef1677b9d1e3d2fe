"""What a nuScenes run shows and writes."""

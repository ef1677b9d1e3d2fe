"""The nuScenes detection protocol: its settings, splits, columns and checks."""

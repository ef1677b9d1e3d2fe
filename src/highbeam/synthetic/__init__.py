"""Synthetic, seeded data in the layout of nuScenes, for the demo, the tests and the benchmarks."""

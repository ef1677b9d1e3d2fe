# What the schedules in this folder run. docs/nightly.md describes every key.
output: /data/nightly
benchmark: nuscenes
truth: /data/truth/val  # Made once by `highbeam prepare nuscenes`.
predictions: /data/predictions/{model}/{date}/results.json
gates:
  - {metric: nds, max_regression: 0.005, significant: true}
  - {metric: map_pedestrian, slice: night, max_regression: 0.02, significant: true}
models:
  - name: lidar
    gates:
      - {metric: nds, min: 0.60}
  - name: camera
    baseline: /data/runs/camera-release

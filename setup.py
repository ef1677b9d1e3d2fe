"""Installs the top-level folders under the one name `highbeam`.

A user's own `transforms.py` or `formats.py` therefore cannot collide with a layer.
"""

from setuptools import find_namespace_packages, setup

LAYERS = (
    "comparison",
    "detection",
    "formats",
    "perturbations",
    "pipelines",
    "protocols",
    "quality",
    "reports",
    "runner_configs",
    "runners",
    "schemas",
    "storage",
    "synthetic",
    "transforms",
)
FOLDERS = {"highbeam": "app"} | {f"highbeam.{layer}": layer for layer in LAYERS}
# `highbeam.devkit` is built on the bridge, which no index offers as a dependency. Under this name
# it cannot collide with an installed `highbeam_bridge`.
FOLDERS["highbeam.bridge"] = "bridge/highbeam_bridge"

setup(
    package_dir=FOLDERS,
    packages=[
        *FOLDERS,
        *(
            f"{package}.{below}"
            for package, folder in FOLDERS.items()
            for below in find_namespace_packages(folder, exclude=["*__pycache__"])
        ),
    ],
    package_data={"": ["*"]},
)

"""Installs `src/highbeam` and four top-level folders under the one name `highbeam`.

A user's own `transforms.py` or `schemas.py` therefore cannot collide with them.
"""

from setuptools import find_namespace_packages, setup

TOP_LEVEL = ("pipelines", "transforms", "schemas", "runner_configs")
FOLDERS = {"highbeam": "src/highbeam"} | {f"highbeam.{name}": name for name in TOP_LEVEL}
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

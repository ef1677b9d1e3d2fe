"""The runner configurations that are installed with the package."""

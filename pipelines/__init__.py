"""The jobs, each in a module or a subpackage."""

"""The files of the Lyft Perception Challenge."""

"""The stages of a run, written once. Beam runs them, and so does a plain loop. Start at `order`."""

"""The Beam transforms of the one graph that every benchmark runs on."""

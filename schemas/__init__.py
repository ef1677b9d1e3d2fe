"""Types, validated settings, protocol constants, checks and errors."""

"""What changed between two runs, and whether that passes the gates."""

"""The leaderboard's results and routes."""

"""The routes to the two bounds. Each yields what it finds, and `rank.policy` decides which of them run."""

"""Studies of many networks at once, and the experiments of the two papers."""

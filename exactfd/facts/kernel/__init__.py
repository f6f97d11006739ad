"""Sparse kernel vectors of the Jacobian, guessed from a sample of patterns and proved by facts."""

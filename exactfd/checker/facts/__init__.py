"""Proofs that no region has certain gates on and off together."""

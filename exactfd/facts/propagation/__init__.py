"""Bounds on every pre-activation over a box, pushed forward through the layers."""

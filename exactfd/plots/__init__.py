"""Figures. Each module draws one subject onto matplotlib axes; `canvas` saves them."""

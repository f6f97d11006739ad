"""Zhen Liang, *On Functional Dimension of Univariate ReLU Neural Networks* (thesis, 2024)."""

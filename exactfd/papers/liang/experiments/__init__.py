"""The experiments of Zhen Liang, *On Functional Dimension of Univariate ReLU Neural Networks* (2024)."""

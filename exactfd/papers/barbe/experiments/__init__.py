"""The experiments of Dominique Barbe, "Intrinsic Dimensionality and Neural Networks", sections 3 and 4."""

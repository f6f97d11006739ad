"""Dominique Barbe, *Intrinsic Dimensionality and Neural Networks* (report, 2017)."""

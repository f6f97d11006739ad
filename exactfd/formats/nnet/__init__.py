"""Kyle Julian's .nnet text format, read and written."""

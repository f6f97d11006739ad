"""Weights alone: named tensors, which record neither the activations nor how the layers are wired."""

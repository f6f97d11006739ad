"""From a stored network's tensors and steps to a circuit, which numbers its gates and parameters."""

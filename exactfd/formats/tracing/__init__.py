"""Following a model's own operations, on its own shapes, while a `Builder` records what they compute.

The ONNX, PyTorch, Keras and scikit-learn readers all translate into `operations`.
"""

from exactfd.formats.tracing.trace import Trace, Traced
from exactfd.formats.tracing.weights import Weight

__all__ = ["Trace", "Traced", "Weight"]

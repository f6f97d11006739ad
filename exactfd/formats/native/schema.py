"""The names that the stored form uses. docs/network-format.md specifies it."""

from exactfd.core import steps

FORMAT = "exactfd-network"
VERSION = 2
INPUT = "input"

KINDS: dict[str, type[steps.Step]] = {
    "dense": steps.Dense,
    "convolution": steps.Convolution,
    "average_pool": steps.AveragePool,
    "max_pool": steps.MaxPool,
    "scale": steps.Scale,
    "shift": steps.Shift,
    "sum": steps.Sum,
    "concatenate": steps.Concatenate,
    "reshape": steps.Reshape,
    "select": steps.Select,
    "relu": steps.Relu,
    "leaky_relu": steps.LeakyRelu,
    "clip": steps.Clip,
    "maximum": steps.Maximum,
}
KIND_OF = {step: kind for kind, step in KINDS.items()}

ENCODINGS = {"float32": "<f4", "float64": "<f8"}
"""Of a tensor stored as base64."""

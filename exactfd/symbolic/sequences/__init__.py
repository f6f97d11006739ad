"""The sequences of activation patterns that generic networks with one input can have.

A sequence is built a neuron at a time (`prefixes`). Each step is refuted by a rule, or realised by a search
in floats (`fitting`), or else put to a solver. Every witness is verified exactly (`witnesses`).
"""

from exactfd.symbolic.sequences.enumeration import sequences
from exactfd.symbolic.sequences.listing import PatternSequence, Sequences
from exactfd.symbolic.sequences.realising import Realisation, realise

__all__ = ["PatternSequence", "Realisation", "Sequences", "realise", "sequences"]

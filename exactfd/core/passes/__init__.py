"""The forward and the backward pass, once for each arithmetic: floats, exact integers and residues.

A pass may be given a pattern, and then runs with the gates *frozen*: each ReLU multiplies by 0 or by 1, as
the pattern says, whatever the sign of its input. The network is then linear in its input.
"""

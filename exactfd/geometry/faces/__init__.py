"""The polyhedral complex that the regions form, and the decision boundary inside it.

A face is the set of inputs at which the gates and the box's walls have given signs (Masden, "Algorithmic
Determination of the Combinatorial Structure of the Linear Regions of ReLU Neural Networks"). Faces are found
from the rays of the cutter's cells, so no network needs to be generic.
"""

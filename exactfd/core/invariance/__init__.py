"""The directions in parameter space that change no function of an architecture, and the bound they give.

Let the values (h, t) of each hidden layer k change at the rate A_k (h, t), with A_k a constant matrix that
only scales a gated unit. Each later value stays as it is if every layer's matrix M_k changes at the rate

    A_k M_k - M_k A_(k-1),

with A = 0 for the inputs and the outputs. Where the parameters can make that change, they move along a
kernel vector of the Jacobian, for every pattern. A diagonal A is a *scaling*, one on t a *shift*, and any
other a *mixing*.
"""

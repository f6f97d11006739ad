"""A verdict from expressions that should vanish identically."""

from collections.abc import Iterable

import sympy as sp

from exactfd.papers.claim import Finding


def identities(differences: Iterable[sp.Expr], scope: str, *details: str) -> Finding:
    """Holds if each difference is 0 as a rational function of the symbols and functions in it."""
    for difference in differences:
        if (rest := sp.expand(sp.numer(sp.together(difference)))) != 0:
            return Finding("refuted", "symbolic", scope, (f"The two sides differ by a multiple of {rest}.",))
    return Finding("holds", "symbolic", scope, details)

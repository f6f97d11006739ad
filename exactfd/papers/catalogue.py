"""The list of all claims, in the order of the papers, and the choice of some by name."""

import re
from collections.abc import Iterable
from difflib import get_close_matches
from importlib import import_module

from exactfd.errors import InputError
from exactfd.papers.claim import Claim

# Each has a list CLAIMS. All are imported to find a claim, so a check imports its heavy libraries itself.
MODULES: list[str] = [
    "liang.claims",
    "liang.claims.figures",
    "barbe.claims.figures",
    "barbe.claims",
    "maxima",
]


def catalogue() -> list[Claim]:
    """Every claim that `verify` knows."""
    return [claim for name in MODULES for claim in import_module(f"exactfd.papers.{name}").CLAIMS]


def select(names: Iterable[str]) -> list[Claim]:
    """The claims named, each with its corrected form, or all if none is. "liang-2" is a whole chapter."""
    claims = catalogue()
    chosen: dict[str, Claim] = {}
    for name in names:
        word = str(name).strip().lower()
        # A claim's own id brings its corrected form, and not the claims whose ids merely extend it.
        ending = "(-corrected)?" if any(claim.id == word for claim in claims) else "[-.].*"
        found = {claim.id: claim for claim in claims if re.fullmatch(re.escape(word) + ending, claim.id)}
        if not found:
            near = get_close_matches(word, [claim.id for claim in claims], 1, 0.5)
            hint = f"did you mean {near[0]}? " if near else ""
            raise InputError(f"unknown claim {name!r:.60}: {hint}`exactfd verify --list` names them all")
        chosen |= found
    return list(chosen.values()) or claims

"""The written proofs, as sections of the report."""

import re
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from markdown_it import MarkdownIt

from exactfd.errors import InputError
from exactfd.papers.catalogue import select
from exactfd.papers.notation import with_scripts

_PACKAGE = Path(__file__).parents[2]


class ProofPage(NamedTuple):
    """A page of proofs/. It covers the `claims` that its closing command checks."""

    name: str
    title: str
    claims: frozenset[str]
    markdown: str

    @property
    def anchor(self) -> str:
        return f"proof-{self.name}"


def read_proofs() -> list[ProofPage]:
    """From the wheel, which holds a copy, or else from the checkout."""
    folder = _PACKAGE / "proofs"
    if not folder.is_dir():
        folder = _PACKAGE.parent / "proofs"
    proofs = []
    for path in sorted(folder.glob("*.md")):
        heading, _, body = path.read_text("utf-8").partition("\n")
        if path.stem != "README":
            proofs.append(ProofPage(path.stem, heading.lstrip("# "), _claims_checked(body), body))
    return proofs


def _claims_checked(markdown: str) -> frozenset[str]:
    names = " ".join(re.findall(r"^(?:\w+=\S+ )?exactfd verify (.+)$", markdown, re.MULTILINE)).split()
    ids: set[str] = set()
    for name in names:
        with suppress(InputError):  # an option, or its value
            ids.update(claim.id for claim in select([name]))
    return frozenset(ids)


def as_html(proof: ProofPage, included: Collection[str]) -> str:
    """Its headings go below the report's. A link stays only if it leads to one of the pages `included`."""
    html = MarkdownIt("commonmark", {"html": False}).enable("table").disable("image").render(proof.markdown)
    html = re.sub(r"<(/?)h[2-6]>", r"<\1h4>", html)

    def relink(link: re.Match[str]) -> str:
        name = link[1].partition("#")[0].removesuffix(".md")
        return f'<a href="#proof-{name}">{link[2]}</a>' if name in included else link[2]

    html = re.sub(r'<a href="([^"]*)">(.*?)</a>', relink, html, flags=re.DOTALL)
    pieces = re.split(r"(<code.*?</code>|<[^>]*>)", html, flags=re.DOTALL)
    pieces[::2] = map(with_scripts, pieces[::2])
    return "".join(pieces)

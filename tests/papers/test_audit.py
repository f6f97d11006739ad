import re
import subprocess
import sys

import pytest

import exactfd as fd
from exactfd.papers.audit import Audit, Result
from exactfd.papers.catalogue import catalogue, select
from exactfd.papers.claim import Finding
from exactfd.papers.report import page


def ids(*names):
    return [claim.id for claim in select(names)]


def test_ids_are_distinct():
    assert len(set(ids())) == len(catalogue())


def test_selection():
    assert ids("liang-2.1.1") == ["liang-2.1.1"]
    assert ids(" Liang-2.1.7", "liang-2.1.7") == ["liang-2.1.7", "liang-2.1.7-corrected"]
    assert ids("liang-2.2") == ["liang-2.2.1"]
    with pytest.raises(fd.InputError, match=r"did you mean liang-2\.1\.16"):
        ids("2.1.16")
    with pytest.raises(fd.InputError, match="not a statement about one network"):
        fd.verify("liang-2.1.15", on=fd.Network.random((1, 2, 1)))


def test_finding_a_claim_imports_no_heavy_library():
    program = "import sys, exactfd.papers.catalogue as r; r.catalogue(); print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=True
    ).stdout
    assert not {"sympy", "numba", "scipy", "networkx", "matplotlib", "torch", "hypothesis"} & set(
        loaded.split()
    )


def test_a_finding_takes_only_known_words():
    with pytest.raises(ValueError, match="verdict"):
        Finding("true", "symbolic", "")


def test_the_page_is_self_contained_and_keeps_text_as_text():
    text = "<script>n < 2 & more</script>"
    html = page(Audit([Result("liang-1", text, "holds", "symbolic", text, (text,))]), text)
    assert html.count("&lt;script&gt;n &lt; 2 &amp; more") == 7
    assert not re.search(r"<script|<link|src=|url\(|href=\"[^#]", html)

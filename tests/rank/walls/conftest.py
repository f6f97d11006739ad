import pytest

from exactfd.rank.walls import search


@pytest.fixture
def blocks_alone(monkeypatch):
    monkeypatch.setattr(search, "most_columns", lambda blocks: 0)


@pytest.fixture(params=[True, False], ids=["with the complement", "blocks alone"])
def closes(request):
    if not request.param:
        request.getfixturevalue("blocks_alone")
    return request.param

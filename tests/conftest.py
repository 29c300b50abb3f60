import pytest


@pytest.fixture
def out(tmp_path_factory):
    """An output that does not exist yet, away from the inputs in `tmp_path`."""
    return tmp_path_factory.mktemp("output") / "out"

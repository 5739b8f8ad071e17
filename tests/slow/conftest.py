import pytest

from tests.served_support import provokable


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "cell"


@pytest.fixture
def remote(folder):
    """Serves a cell in that folder, in real time, and runs statements in its process."""
    with provokable(folder, time_scale=1) as remote:
        yield remote

from pathlib import Path

import pytest

from tests.cluster.harness import PATIENCE, Space


def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.parent == Path(__file__).parent:
            item.add_marker(pytest.mark.timeout(4 * PATIENCE))


@pytest.fixture
def space():
    """A namespace that the shared release serves."""
    with Space() as made:
        yield made


@pytest.fixture
def apart():
    """A namespace for a release of its own, which the test installs."""
    with Space(apart=True) as made:
        yield made

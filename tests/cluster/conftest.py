import pytest

from tests.cluster.harness import Space


@pytest.fixture
def space():
    """A namespace that the shared release serves."""
    with Space() as made:
        yield made


@pytest.fixture
def namespace(space):
    return space.name


@pytest.fixture
def apart():
    """A namespace for a release of its own, which the test installs."""
    with Space(apart=True) as made:
        yield made

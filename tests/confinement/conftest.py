import pytest

from tests.review.conftest import repo  # noqa: F401


@pytest.fixture
def user(user):
    user.install("bwrap", package="bubblewrap")
    return user

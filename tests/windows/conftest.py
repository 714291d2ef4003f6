import pytest

from tests.windows.wine import WindowsUser


@pytest.fixture
def windows(tmp_path):
    person = WindowsUser(tmp_path)
    yield person
    person.end_everything()

import pytest

from tests.promises.surface import promised, surface


@pytest.mark.slow
def test_commands_flags_keys_fields_routes_and_tools_only_grow(user):
    offered = surface(user)
    assert sorted(promised() - offered) == [], "These were promised, and are gone"
    assert sorted(offered - promised()) == [], "Run `python -m tests.promises.surface` to promise these"

import pytest

from runbell.base.errors import BadInput
from runbell.timing.zones import find_zone


@pytest.mark.parametrize(
    ("name", "key"),
    [
        ("Europe/Paris", "Europe/Paris"),
        (" america/new york ", "America/New_York"),
        ("utc", "UTC"),
        ("Us/Central", "US/Central"),
        ("America/Port_Of_Spain", "America/Port_of_Spain"),
    ],
)
def test_finds_zones_in_any_case(name, key):
    assert find_zone(name).key == key


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("Europe/Pariss", "Did you mean `Europe/Paris`"),
        ("tokyo", "Did you mean `Asia/Tokyo`"),
        ("UTC+9", "is an offset"),
        *[
            (name, "not a time zone")
            for name in ("", "Europe", "America/Argentina", "../UTC", "/UTC", "zone.tab", "a\0", "x" * 500)
        ],
    ],
)
def test_refuses_other_names(name, message):
    with pytest.raises(BadInput, match=message):
        find_zone(name)

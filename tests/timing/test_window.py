from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from runbell.base.errors import BadInput
from runbell.timing.window import parse_window


@pytest.mark.parametrize(
    ("text", "shown", "inside", "outside"),
    [
        ("22:00-06:00", "22:00-06:00", ["22:00", "00:00", "05:59:59.9"], ["06:00", "21:59:59"]),
        ("9am to 5PM", "09:00-17:00", ["09:00", "16:59"], ["08:59", "17:00"]),
        ("18:00 – 24:00", "18:00-24:00", ["23:59:59"], ["00:00"]),
        ("22-6", "22:00-06:00", ["23:00"], ["12:00"]),
        ("00:00-24:00", "00:00-24:00", ["00:00", "23:59:59"], []),
        ("08:00-08:00", "08:00-08:00", ["07:59", "08:00"], []),
    ],
)
def test_holds_local_times_up_to_its_end(text, shown, inside, outside):
    window = parse_window(text)
    held = [
        clock
        for clock in inside + outside
        if window.contains(datetime.fromisoformat(f"2027-01-05T{clock}+09:00"), ZoneInfo("Asia/Tokyo"))
    ]
    assert (str(window), held) == (shown, inside)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("22:00", "not a window"),
        ("22:00-", "not a window"),
        ("22:00-24:30", "not a time of day"),
        ("9-5", "morning or afternoon"),
        ("1-5pm", "morning or afternoon"),
    ],
)
def test_refuses_windows(text, cause):
    with pytest.raises(BadInput, match=cause):
        parse_window(text)

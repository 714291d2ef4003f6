import re

import pytest

from runbell.web.pages.language import language_named, preferred
from runbell.web.pages.summaries import summary_of
from tests.web import messages

PLACEHOLDER = re.compile(r"%\(\w+\)s|%s|\{[\w:]+\}")


def test_the_japanese_catalog_has_each_message_with_its_placeholders():
    assert messages.used() == messages.translated("ja")
    for message in messages.used():
        japanese = language_named("ja").gettext(message)
        assert sorted(PLACEHOLDER.findall(japanese)) == sorted(PLACEHOLDER.findall(message)), message


@pytest.mark.parametrize(
    ("schedule", "words"),
    [
        ("every 90m", "90分ごと"),
        ("mon,fri at 8:00", "毎週 月、金 08:00"),
        ("monthly on last at 18:30", "毎月末日 18:30"),
        ("0 9 * * 1-5", "平日 09:00"),
        ("hourly at :15", "毎時15分"),
        ("manual", "手動で開始したときのみ"),
    ],
)
def test_schedules_are_summed_up_in_japanese(schedule, words):
    assert summary_of(schedule, language_named("ja")) == words


@pytest.mark.parametrize(("header", "code"), [("ja-JP,en;q=0.8", "ja"), ("de, ja;q=0.5", "ja"), ("", "en")])
def test_the_browsers_first_known_language_is_chosen(header, code):
    assert preferred(header) == code

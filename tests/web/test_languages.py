import ast
import re

import pytest

from runbell.base.vocabulary import Reason
from runbell.web.pages.language import CATALOGS, language_named, preferred
from runbell.web.pages.sentences import Sentences
from runbell.web.pages.summaries import summary_of
from tests.web import messages, sentences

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


def test_every_reason_is_in_japanese_and_no_sentence_has_been_reworded_since():
    translations = Sentences(CATALOGS / "ja-scheduler.po").translations
    assert sentences.outdated() == []
    assert set(Reason) <= translations.keys()
    for shape in translations.keys() - set(Reason):
        assert len(set(re.findall(r"\{\d\}", translations[shape]))) == shape.count("{}"), shape
        assert translations[shape].format(*"x" * shape.count("{}")), shape


def test_every_sentence_that_can_reach_a_page_is_in_japanese():
    assert sentences.untranslated() == []


def test_a_new_sentence_is_noticed_though_a_loose_shape_fits_it():
    source = 'raise BadInput(f"{path} is not a folder. {name} has melted. Write to the maker. Try again.")'
    lacking = filter(sentences.lacks_japanese, sentences.sentences_in(ast.parse(source)))
    assert list(lacking) == ["{} has melted.", "Write to the maker."]


@pytest.mark.parametrize(
    ("message", "japanese"),
    [
        (
            "/a/job.md:3: `timeout`: `soon` is not a length of time. Its own {words}.",
            "/a/job.md:3: `timeout`: `soon` は時間の長さではありません。 Its own {words}.",
        ),
        (
            "It cannot be approved until it is valid: /a/job.md:3: `cwd`: has no value. /b is a link.",
            "内容が正しくなるまで承認できません: /a/job.md:3: `cwd`: 値がありません。 /b はリンクです。",
        ),
        (
            "codex asked for a change that agents may not make alone: it is a script; it leaves the sandbox.",
            "codexが変更を求めました。エージェントだけでは行えません: "
            "スクリプトである; サンドボックスの外に出る。",
        ),
        ("Set up the tests. Upgrade w1.", "Set up the tests. w1 をアップグレードしてください。"),
        (
            "It waits in the task's queue, behind 2 more.",
            "待機中: タスクのキューで、前に 2 件。",
        ),
        (
            "Nothing was changed: /r has uncommitted changes in a.txt.",
            "何も変更していません: /r の a.txt に未コミットの変更があります。",
        ),
    ],
)
def test_a_message_is_translated_sentence_by_sentence(message, japanese):
    assert (language_named("ja").said(message), language_named("en").said(message)) == (japanese, message)


def test_a_rule_is_translated_but_never_what_it_allows():
    assert language_named("ja").rule("It may connect to: Try again.") == "接続できる先: Try again."

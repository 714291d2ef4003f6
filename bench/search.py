"""`runs --search` in a long history whose answers are as long and as varied as an agent's."""

import json
import random
import sqlite3
import string
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from itertools import accumulate

import httpx2

from bench.history import grow
from bench.stage import Stage, median_ms, stage, until
from runbell.store import words

_RUNS = 100_000
_KANA = [chr(code) for code in range(ord("ぁ"), ord("ん"))]
_KANJI = [chr(code) for code in range(0x4E00, 0x4E00 + 2000)]


def search() -> Iterator[str]:
    draw = random.Random(1)
    english = ["".join(draw.choices(string.ascii_lowercase, k=draw.randint(3, 9))) for _ in range(30_000)]
    japanese = _KANA[:20] + ["".join(draw.choices(_KANJI, k=2)) for _ in range(10_000)]
    searches = {
        "the commonest word": english[0],
        "a rare word": english[-1],
        "three words": " ".join(english[10:1000:400]),
        "a phrase of common words": f'"{english[0]} {english[1]}"',
        "no match": "nothingatall",
        "the commonest kana": japanese[0],
        "two kanji": japanese[100],
    }
    with stage() as scene:
        scene.save("task-0", "true", schedule="manual")
        with scene.daemon():
            until((scene.home / "daemon.json").exists)
            scene.run("run", "task-0", "--wait")
            grow(scene, _RUNS)
            _answer_all(scene, draw, english, japanese)
            yield f"{_RUNS:,} runs: `runs` {median_ms(partial(scene.run, 'runs')):.0f} ms"
            with httpx2.Client(trust_env=False, follow_redirects=True, timeout=60) as browser:
                root = str(browser.get(json.loads(scene.run("ui", "--json"))["url"]).url).rstrip("/")

                def fetch(text: str) -> None:
                    browser.get(f"{root}/runs", params={"search": text}).raise_for_status()

                for name, text in searches.items():
                    command = median_ms(partial(scene.run, "runs", "--search", text))
                    page = median_ms(partial(fetch, text))
                    yield f"{name}: the command {command:.0f} ms, the page {page:.0f} ms"


def _answer_all(scene: Stage, draw: random.Random, english: list[str], japanese: list[str]) -> None:
    """150 words each, by Zipf's law. One answer in three is Japanese."""
    weights = {
        len(each): list(accumulate(1 / (rank + 1) for rank in range(len(each))))
        for each in (english, japanese)
    }
    with closing(sqlite3.connect(scene.home / "runbell.db", timeout=60)) as db, db:
        for run in range(2, _RUNS + 1):
            known, space = (english, " ") if run % 3 else (japanese, "")
            answer = space.join(draw.choices(known, cum_weights=weights[len(known)], k=150))
            db.execute("INSERT INTO run_texts VALUES (?, 'A prompt.', ?)", (run, answer))
            db.execute("INSERT INTO run_words (rowid, text) VALUES (?, ?)", (run, words.indexed(answer)))

import json
import re

from runbell import __version__
from tests.editors.workbench import EXTENSION


def load(name):
    return json.loads((EXTENSION / name).read_text())


def test_the_extension_has_the_program_s_version():
    assert load("package.json")["version"] == __version__


def test_every_text_of_the_manifest_is_in_both_languages():
    used = set(re.findall(r'"%([\w.]+)%"', (EXTENSION / "package.json").read_text()))

    assert used == load("package.nls.json").keys() == load("package.nls.ja.json").keys()


def test_every_message_is_in_japanese_with_its_blanks():
    source = "".join(file.read_text() for file in (EXTENSION / "src").rglob("*.ts"))
    japanese = load("l10n/bundle.l10n.ja.json")

    assert set(re.findall(r'l10n\.t\(\s*"([^"]+)"', source)) == japanese.keys()
    for english, translated in japanese.items():
        assert sorted(re.findall(r"\{\d\}", english)) == sorted(re.findall(r"\{\d\}", translated))

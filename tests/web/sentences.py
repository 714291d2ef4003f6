"""The scheduler's sentences that can reach a page. Run this module to list those without Japanese."""

import ast
import re
from functools import cache
from itertools import dropwhile

from runbell.base.vocabulary import Reason
from runbell.web.pages.language import CATALOGS, language_named
from runbell.web.pages.sentences import Sentences, has_english

SOURCE = CATALOGS.parents[2]
# A folder, a file, or a name in a file.
NEVER_ON_A_PAGE = {
    "only commands print it": """
        cli/ daemon/ app/setup/ app/service/ app/daemon_control app/configuring app/requests/imported_jobs
        compat/finding compat/schedulers/claude compat/schedulers/codex compat/schedulers/copilot
        compat/schedulers/hermes compat/schedulers/openclaw compat/schedulers/opencode_manager
        app/requests/imported_settings app/requests/server_sign_ins compat/paths compat/servers
        cluster/identity cluster/worker app/views/rules:agents_rules engines/guard/describe:describe_rules""",
    "it is said to an agent, or to a program": """
        mcp/ agent/tools/ engines/scripted/ run/inputs/briefing run/inputs/steps web/api/ web/hooks
        app/agents/editors app/agents/open_sessions run/confinement/proxy
        engines/guard/consent engines/guard/judge engines/guard/looking engines/guard/plain_shell
        engines/guard/ask engines/guard/hook engines/guard/windows_shells
        engines/guard/read engines/claude/shut engines/claude/__init__:_LAST_BLOCK engines/acp/attempt:_NUDGE
        agent/budget:spend agent/conversation:_INSTRUCTIONS agent/conversation:_instructions
        app/requests/follow_ups:_CONTEXT app/runs/replying:_RETELLING app/runs/replying:_message
        engines/gemini/history
        app/runs/steps run/inputs/memory:_SHOWN run/inputs/prompt:fenced run/work:_FIX_IT""",
    "it is sent to a phone": "app/requests/phone_",
    "it is the manual's text": "task/model",
    "it is SQL": "store/migrations store/activity:_ADD store/task_rows:_SAVE",
    "it is in ja.po": "web/pages/",
}
_BETWEEN_SENTENCES = re.compile(
    r"(?<=[.?]) (?=[A-Z`\[{])|(?<=[.?])\{\}(?: |$)|(?<=\{\}) (?=[A-Z][a-z]|A )|\n"
)
_SENTENCE = re.compile(r"(?!\(\?:)(?=.*[a-z]{2}).* .*(\.|[a-z}`]{2}\?|: \{\})")


@cache
def trees():
    return {file.relative_to(SOURCE).as_posix(): ast.parse(file.read_text()) for file in SOURCE.rglob("*.py")}


def texts_in(node, place, skipped):
    """Strings other than docstrings and patterns, with `{}` for what varies."""
    match node:
        case ast.FunctionDef(name=name) | ast.Assign(targets=[ast.Name(id=name)]) if (
            f"{place}:{name}" in skipped
        ):
            return
        case ast.Expr(value=ast.Constant()) | ast.Call(func=ast.Attribute(value=ast.Name(id="re"))):
            return
        case ast.Constant(value=str(text)):
            yield text
        case ast.JoinedStr(values=values):
            yield "".join(each.value if isinstance(each, ast.Constant) else "{}" for each in values)
            node = ast.Tuple([each for each in values if not isinstance(each, ast.Constant)])
    for child in ast.iter_child_nodes(node):
        yield from texts_in(child, place, skipped)


def sentences_in(tree, place="", skipped=()):
    for text in texts_in(tree, place, skipped):
        for sentence in _BETWEEN_SENTENCES.split(text):
            sentence = re.sub(r"^\{\} (?=`)", "", sentence.strip())
            if _SENTENCE.fullmatch(sentence):
                yield sentence


def lacks_japanese(sentence):
    japanese = language_named("ja")
    if not re.search(r"[A-Za-z]", re.sub("`.*?`", "", sentence)):
        return False
    if any(
        not (each.isascii() or has_english(each))
        for each in (japanese.said(sentence), japanese.rule(sentence))
    ):
        return False
    # One that is put together from parts, such as "The script {}.", is in the catalog as it ends up.
    start = ".*" if sentence[0].islower() else ""
    parts = sentence.removesuffix(".").removesuffix(": {}").split("{}")
    return not re.search(rf"(?m)^{start}{'.+'.join(map(re.escape, parts))}(\.|: \{{\}})?$", shapes())


@cache
def shapes():
    return "\n".join(Sentences(CATALOGS / "ja-scheduler.po").translations)


def untranslated():
    skipped = tuple(" ".join(NEVER_ON_A_PAGE.values()).split())
    return sorted(
        {
            f"{file}: {sentence}"
            for file, tree in trees().items()
            if not file.startswith(skipped)
            for sentence in sentences_in(tree, file.removesuffix(".py"), skipped)
            if lacks_japanese(sentence)
        }
    )


def outdated():
    """Entries whose English is not in the source, whole or as up to three texts that a message joins."""
    nodes = (node for tree in trees().values() for node in ast.walk(tree))
    source = "\0".join(str(node.value) for node in nodes if isinstance(node, ast.Constant))

    def is_in_source(text):
        words = re.findall(r"\w+|\W", text.strip(" ."))
        for _ in range(3):
            known = next(count for count in range(len(words), -1, -1) if "".join(words[:count]) in source)
            words = list(dropwhile(str.isspace, words[known:]))
        return not words

    entries = set(shapes().splitlines()) - set(Reason)
    return sorted(shape for shape in entries if not all(map(is_in_source, shape.split("{}"))))


if __name__ == "__main__":
    print("\n".join([*untranslated(), *(f"No longer said: {shape}" for shape in outdated())]))

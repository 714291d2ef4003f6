"""Splitting a shell line into the simple commands that it would run. Enough to stop accidents, no more."""

import re

# Reserved words after which a command starts.
KEYWORDS = frozenset({"!", "{", "do", "elif", "else", "if", "then", "until", "while"})

_WORD_ENDS = " \t\n;&|()<>"
_FILLER = re.compile(r"[ \t]+|\\\n|#.*")
_HEREDOC = re.compile(r"<<-?[ \t]*(\\?)(['\"]?)((?<=['\"])[^'\"\n]+|[^\s'\";&|<>()]+)\2")
_REDIRECT = re.compile(r"&?[<>]+[&|]?")
_BRACES = re.compile(r"\{[^{}]*(,|\.\.)[^{}]*\}")
_ARRAY = re.compile(r"\w+\+?=\(")
_CASE_BREAK = re.compile(r";;&?|;&")
_ARITHMETIC = re.compile(r"\$?\(\(((?:[^()]|\((?:[^()]|\([^()]*\))*\))*)\)\)")
_VARIABLE = re.compile(r"\$[\w{\[@*#?$!-]")


class Line:
    """`is_plain` means one command, with no chain, redirect, substitution or variable."""

    def __init__(self, text: str) -> None:
        self.commands: list[list[str]] = []
        self.fed: list[str] = []  # its here-documents and here-strings
        self.is_plain = True
        self.may_expand_to_option = False  # a wildcard before any `--`
        self._text = text.strip()
        self._at = 0
        self._heredocs: list[tuple[str, bool]] = []
        self._read_until("")

    def _read_until(self, closer: str) -> None:
        text = self._text
        words: list[str] = []
        redirect = ""  # the one whose target comes next
        while self._at < len(text):
            character = text[self._at]
            if character == closer:
                self._at += 1
                break
            if self._skip_filler():
                continue
            if self._take(_CASE_BREAK):
                self.commands += [words] if words else []
                words = []
                self._skip_case_pattern()
            elif arithmetic := self._take(_ARITHMETIC):
                self._read_substitutions(arithmetic[1])
            elif self._take(_ARRAY):
                self._skip_words(until=")")
            elif not text.startswith("<<<", self._at) and (heredoc := self._take(_HEREDOC)):
                self._heredocs.append((heredoc[3], not heredoc[1] and not heredoc[2]))
            elif operator := self._take(_REDIRECT):
                if words and words[-1].isdecimal() and text[operator.start() - 1].isdecimal():
                    words.pop()  # the 2 of 2>
                redirect = operator[0]
            elif character in ";&|\n()":
                self._at, self.is_plain, redirect = self._at + 1, False, ""
                self.commands += [words] if words else []
                words = []
                if character == "\n":
                    self._skip_heredocs()
                elif character == "(":
                    self._read_until(")")
            else:
                word, unquoted = self._word(closer)
                if not redirect:
                    self.may_expand_to_option |= bool(set(unquoted) & set("*?[")) and "--" not in words
                    words.append(word)
                elif redirect == "<<<":
                    self.fed.append(word)
                redirect = ""
                if _opens_case(words):
                    words, self.is_plain = [], False
                    self._skip_case_pattern()
        self.commands += [words] if words else []

    def _take(self, syntax: re.Pattern[str]) -> re.Match[str] | None:
        """Step over shell syntax, if it comes next."""
        if found := syntax.match(self._text, self._at):
            self._at, self.is_plain = found.end(), False
        return found

    def _skip_filler(self) -> bool:
        filler = _FILLER.match(self._text, self._at)
        self._at = filler.end() if filler else self._at
        return bool(filler)

    def _skip_case_pattern(self) -> None:
        self._skip_words(until=")", or_word="esac")

    def _skip_words(self, until: str, or_word: str | None = None) -> None:
        """Words that are data. Only their substitutions run."""
        while self._at < len(self._text):
            if self._skip_filler():
                continue
            if (character := self._text[self._at]) in _WORD_ENDS:
                self._at += 1
                if character == until:
                    return
            elif self._word("")[0] == or_word:
                return

    def _word(self, closer: str) -> tuple[str, str]:
        """The word without its quotes, and those of its characters that were not quoted."""
        text, word, unquoted, quote = self._text, "", "", ""
        while self._at < len(text):
            character = text[self._at]
            if not quote and character in _WORD_ENDS + closer:
                break
            expands = quote in ("", '"')
            if expands and character == "$" and (arithmetic := self._take(_ARITHMETIC)):
                self._read_substitutions(arithmetic[1])
                continue
            self._at += 1
            if character == quote[-1:]:
                quote = ""
            elif character == "\\" and quote != "'":
                word += text[self._at : self._at + 1].strip("\n")
                self._at += 1
            elif not expands:
                word += character
            elif not quote and character in "'\"":
                quote = character
            elif not quote and text.startswith(("$'", '$"'), self._at - 1):
                quote = "$'" if text[self._at] == "'" else '"'
                self._at, self.is_plain = self._at + 1, False
            elif character == "`":
                self.is_plain = False
                self._read_until("`")
            elif text.startswith("$(", self._at - 1):
                self._at, self.is_plain = self._at + 1, False
                self._read_until(")")
            else:
                self.is_plain &= not _VARIABLE.match(text, self._at - 1)
                word += character
                unquoted += "" if quote else character
        self.is_plain &= not quote and not _BRACES.search(unquoted)
        return word, unquoted

    def _read_substitutions(self, text: str) -> None:
        for substitution in re.findall(r"\$\([^)]*\)|`[^`]*`", text):
            self.commands += Line(substitution).commands

    def _skip_heredocs(self) -> None:
        for delimiter, expands in self._heredocs:
            end = re.compile(rf"^\t*{re.escape(delimiter)}$", re.M).search(self._text, self._at)
            body = self._text[self._at : end.start() if end else None]
            self._at = end.end() if end else len(self._text)
            self.fed.append(body)
            if expands:
                self._read_substitutions(body)
        self._heredocs = []


def _opens_case(words: list[str]) -> bool:
    return words[-3::2] == ["case", "in"] and KEYWORDS.issuperset(words[:-3])

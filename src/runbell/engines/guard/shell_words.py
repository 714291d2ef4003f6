"""Splitting a shell line into the simple commands that it would run. Enough to stop accidents, no more."""

import re

_HEREDOC = re.compile(r"<<-?[ \t]*(\\?)(['\"]?)([^\s'\";&|<>()]+)\2")
_REDIRECT = re.compile(r"&?[<>]+[&|]?")
_BRACES = re.compile(r"\{[^\s{}]*(,|\.\.)[^\s{}]*\}")


class Line:
    """`is_plain` means one command, with no chain, redirect, substitution or variable."""

    def __init__(self, text: str) -> None:
        self.commands: list[list[str]] = []
        self.fed: list[str] = []  # the bodies of its here-documents
        self.is_plain = True
        self.writes_by_redirect = False
        self._text = text.strip()
        self._at = 0
        self._heredocs: list[tuple[str, bool]] = []
        self._read_until("")

    def _read_until(self, closer: str) -> None:
        text = self._text
        words: list[str] = []
        is_target = False
        while self._at < len(text):
            character = text[self._at]
            if character == closer:
                self._at += 1
                break
            if character in " \t" or text.startswith("\\\n", self._at):
                self._at += 1 + (character == "\\")
            elif character == "#":
                self._at = (text + "\n").index("\n", self._at)
            elif not text.startswith("<<<", self._at) and (heredoc := _HEREDOC.match(text, self._at)):
                self._heredocs.append((heredoc[3], not heredoc[1] and not heredoc[2]))
                self._at, self.is_plain = heredoc.end(), False
            elif redirect := _REDIRECT.match(text, self._at):
                if words and words[-1].isdecimal() and text[self._at - 1].isdecimal():
                    words.pop()  # the 2 of 2>
                self._at, self.is_plain, is_target = redirect.end(), False, True
                self.writes_by_redirect |= ">" in redirect[0]
            elif character in ";&|\n()":
                self._at, self.is_plain, is_target = self._at + 1, False, False
                self.commands += [words] if words else []
                words = []
                if character == "\n":
                    self._skip_heredocs()
                elif character == "(":
                    self._read_until(")")
            else:
                word = self._word(closer)
                words += [] if is_target else [word]
                is_target = False
        self.commands += [words] if words else []

    def _word(self, closer: str) -> str:
        text, word, quote = self._text, "", ""
        while self._at < len(text):
            character = text[self._at]
            if not quote and character in " \t\n;&|()<>" + closer:
                break
            self._at += 1
            if quote == "'":
                quote, word = ("", word) if character == "'" else (quote, word + character)
            elif character == "\\":
                word += text[self._at : self._at + 1].strip("\n")
                self._at += 1
            elif character == quote or (not quote and character in "'\""):
                quote = "" if quote else character
            elif character == "`" or text.startswith("$(", self._at - 1):
                self._at += character == "$"
                self.is_plain = False
                self._read_until("`" if character == "`" else ")")
            else:
                is_variable = character == "$" and not re.match(
                    r"[\s|)]|$" + '|"' * bool(quote), text[self._at :]
                )
                if is_variable or (not quote and _BRACES.match(text, self._at - 1)):
                    self.is_plain = False
                word += character
        self.is_plain &= not quote
        return word

    def _skip_heredocs(self) -> None:
        for delimiter, expands in self._heredocs:
            end = re.compile(rf"^\t*{re.escape(delimiter)}$", re.M).search(self._text, self._at)
            body = self._text[self._at : end.start() if end else None]
            self._at = end.end() if end else len(self._text)
            self.fed.append(body)
            for substitution in re.findall(r"\$\([^)]*\)|`[^`]*`", body) if expands else ():
                self.commands += Line(substitution).commands
        self._heredocs = []

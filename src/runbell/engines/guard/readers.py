"""The programs that only look, each with all the options that it may be given.

No option here writes, starts a program, follows links or names a file, in the GNU program or the BSD one.
"""

from typing import NamedTuple

ANY = "(?s).*"


class Reader(NamedTuple):
    letters: str = ""  # short options without a value
    flags: str = ""  # other options. A value can only follow `=`, and must where the name ends with one
    valued: str = ""  # options whose value may also be the next word
    script: str = ""  # what its first operand, or the value of `-e`, must match. That is no path
    text: str = ""  # what its operands must match, if they are no paths
    needs: str = ""  # it takes operands only with one of these options


_DIGITS = "0123456789"
_NONE = "(?!)"
# A bracket holds no slash, as one sed would end the expression there and another would not.
_REGEX = r"/(?:[^/\\\[\n]|\\.|\[\^?+(?:\[:\w+:\]|[^][/\\\n])+\])*+/"
_ADDRESS = rf"(?:\+?\d+|\$|{_REGEX})"
_SED = rf"(?: *(?:{_ADDRESS}(?:,{_ADDRESS})?)? *(?:[pdq=]|s{_REGEX}(?:[^/\\\n]|\\.)*+/[gpiI\d]*) *(?:;|\Z))+"
_AWK = r'(?:NR *(?:[<>]=?|[=!]=) *\d+ *(?:&& *)?)*(?:\{ *print(?:[ ,]|\$\d+|\$NF|NR|"[^"\\\n]*")*+\})?'
# These words load a file or show the environment.
_JQ = r"(?s)(?!.*(?<![\w.])(?:import|include|modulemeta|env|ENV)\b).*"
# `%n` sets a variable, and zsh takes what `%d` prints for arithmetic, which can too.
_PRINTF = r"(?:[^%\\]|\\[nt\\]|%%|%-?\d*s)*+"
_ENDS = Reader(f"qv{_DIGITS}", "--quiet", "-n -c --lines --bytes")
_SEARCH_FLAGS = (
    "--color --count --files-with-matches --files-without-match --fixed-strings --ignore-case --invert-match "
    "--line-number --no-filename --only-matching --quiet --with-filename --word-regexp"
)
_SEARCH_VALUED = "-e -m -A -B -C --max-count --after-context --before-context"

PROGRAMS = {
    "awk": Reader(valued="-F", script=_AWK),
    "basename": Reader("a", valued="-s", text=ANY),
    "cat": Reader("AbeEnstTv", "--number"),
    "column": Reader("t", valued="-s"),
    "comm": Reader("123"),
    "cut": Reader("s", "--complement", "-b -c -d -f --delimiter --fields"),
    "date": Reader("uR", "-I -Iseconds --iso-8601 --rfc-3339= --utc", "-d -v --date", text=r"\+.*"),
    "diff": Reader("bBciqsuwy", "--brief --color --unified", "-U"),
    "dirname": Reader(text=ANY),
    "du": Reader("achkmsx", "--apparent-size", "-d --exclude --max-depth"),
    "echo": Reader(text=ANY),
    "false": Reader(),
    "find": Reader(
        flags="! ( ) -a -and -o -or -not -depth -empty -executable -ls -print -print0 -prune -quit -xdev "
        "-newer",
        valued="-name -iname -path -ipath -regex -iregex -type -maxdepth -mindepth -mtime -mmin -newermt "
        "-size -perm -printf",
    ),
    "grep": Reader(
        f"abcEFhHiIlLnoPqrsvwx{_DIGITS}",
        f"{_SEARCH_FLAGS} --binary-files= --context= --extended-regexp --recursive",
        f"{_SEARCH_VALUED} --include --exclude --exclude-dir",
        script=ANY,
    ),
    "head": _ENDS,
    "jq": Reader("acCejMnrRsS", "--compact-output --raw-output --slurp --sort-keys --tab", script=_JQ),
    "ls": Reader("1aAcCdFghilnoprRsStu", "--all --color --full-time --group-directories-first --time-style="),
    "nl": Reader(valued="-b -n -s -v -w"),
    "paste": Reader("s", valued="-d"),
    "printf": Reader(script=_PRINTF, text=ANY),
    "pwd": Reader("LP", text=_NONE),
    "rg": Reader(
        "acFHiIlnNoPqsSuUvwx",
        f"{_SEARCH_FLAGS} --column --count-matches --files --heading --hidden --json --multiline "
        "--no-heading --no-ignore --no-messages --pcre2 --smart-case --stats --trim --vimgrep",
        f"{_SEARCH_VALUED} -g -M -r -t -T --color --context --glob --iglob --max-columns --max-depth --sort "
        "--max-filesize --type --type-not",
        script=ANY,
    ),
    "sed": Reader("nEr", "--quiet", "-e", script=_SED),
    "sort": Reader("bdfghMnrsuV", "--numeric-sort --reverse --unique", "-k -t --key"),
    "stat": Reader(valued="-c --format --printf"),
    "tac": Reader(),
    "tail": _ENDS,
    "test": Reader("defs"),
    "tr": Reader("cCds", text=ANY),
    "true": Reader(),
    "uniq": Reader("cdiu", "--count", "-f -s"),
    "wc": Reader("clLmw", "--bytes --chars --lines --words"),
}

# PowerShell's own, in lower case. What follows `-path` is judged as an operand.
CMDLETS = {
    "get-childitem": Reader(
        flags="-path -literalpath -recurse -force -name -file -directory", valued="-depth -include -exclude"
    ),
    "get-content": Reader(flags="-path -literalpath -raw", valued="-totalcount -head -first -tail -encoding"),
    "get-location": Reader(text=_NONE),
    "select-string": Reader(
        flags="-path -literalpath -simplematch -casesensitive -list -notmatch", valued="-pattern -context"
    ),
}

_COMMITS = (
    "--abbrev --abbrev-commit --all --all-match --ancestry-path --author-date-order --boundary --branches "
    "--cherry-pick --count --date-order --decorate --first-parent --follow --format= --full-history --graph "
    "--invert-grep --left-right --max-parents= --merges --min-parents= --no-abbrev --no-decorate --no-merges "
    "--no-notes --no-walk --not --oneline --parents --pretty --regexp-ignore-case --relative-date --remotes "
    "--reverse --simplify-by-decoration --source --tags --topo-order --extended-regexp --use-mailmap "
    "--cherry-mark --exclude= --fixed-strings --left-only --notes --perl-regexp --right-only"
)
_CHANGES = (
    "--cached --check --color --color-words --compact-summary --dirstat --exit-code "
    "--find-copies --find-renames --function-context --ignore-all-space --ignore-space-change --merge-base "
    "--minimal --name-only --name-status --no-color --no-commit-id --no-ext-diff --no-patch --no-prefix "
    "--no-renames --no-textconv --numstat --patch --patience --quiet --raw --relative --root --shortstat "
    "--staged --stat --summary --unified --word-diff --color-moved --histogram --ignore-blank-lines "
    "--ignore-submodules"
)
_FILTERS = "--after --author --before --committer --date --grep --max-count --since --skip --until"
_SEARCHES = "-G -S --diff-filter"
_LOG = Reader(f"bcCEFgimMpqrsuUwWz{_DIGITS}", f"{_COMMITS} {_CHANGES}", f"-n -L {_SEARCHES} {_FILTERS}")
_DIFF = Reader(f"bCMprRsuUwWz{_DIGITS}", _CHANGES, _SEARCHES)
# Without one of these, a name after `branch` or `tag` creates one.
_LISTING = "-l --list --contains --no-contains --merged --no-merged --points-at"

GIT = {
    "blame": Reader("bcCeflMnpstw", "--line-porcelain --porcelain --show-email", "-L --date --since"),
    "branch": Reader(
        "alrv",
        f"{_LISTING} --all --color --no-color --remotes --show-current --verbose",
        "--format --sort",
        needs=_LISTING,
    ),
    "cat-file": Reader("epst"),
    "config": Reader(flags="--get", text=r"user\.(name|email)|remote\.\w+\.url"),
    "count-objects": Reader("vH"),
    "describe": Reader(
        flags="--abbrev --all --always --contains --exact-match --long --tags", valued="--match"
    ),
    "diff": _DIFF,
    "diff-tree": _DIFF,
    "for-each-ref": Reader(flags="--contains --merged --no-merged", valued="--count --format --sort"),
    "grep": Reader(
        f"acEFhHiIlLnopPqvwW{_DIGITS}", f"{_SEARCH_FLAGS} --cached --name-only", _SEARCH_VALUED, script=ANY
    ),
    "log": _LOG,
    "ls-files": Reader("cdmostz", "--cached --deleted --exclude-standard --modified --others --stage"),
    "ls-tree": Reader("dlrtz", "--full-tree --long --name-only"),
    "merge-base": Reader("a", "--all --fork-point --is-ancestor"),
    "reflog": _LOG._replace(text="HEAD"),
    "reflog show": _LOG,
    "remote": Reader("v", "--verbose", text=_NONE),
    "remote get-url": Reader(flags="--all --push"),
    "rev-list": _LOG,
    "rev-parse": Reader(
        "q",
        "--abbrev-ref --git-dir --is-inside-work-tree --is-shallow-repository --quiet --short --show-prefix "
        "--show-toplevel --symbolic-full-name --verify",
    ),
    "shortlog": Reader(f"cens{_DIGITS}", f"{_COMMITS} --email --numbered --summary", _FILTERS),
    "show": _LOG,
    "show-ref": Reader("d", "--heads --tags --verify"),
    "stash list": _LOG,
    "stash show": _DIFF,
    "status": Reader(
        "bsuvz",
        "-uall -uno -unormal --branch --ignore-submodules --ignored --long --no-renames --porcelain "
        "--short --show-stash --untracked-files",
    ),
    "symbolic-ref": Reader("q", "--quiet --short", text="HEAD"),
    "tag": Reader(f"ln{_DIGITS}", _LISTING, "--format --sort", needs=_LISTING),
    "version": Reader(text=_NONE),
    "--version": Reader(text=_NONE),
    "worktree list": Reader("v", "--porcelain"),
}

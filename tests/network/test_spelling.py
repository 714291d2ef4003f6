import json

import pytest

from runbell.task.hosts import check_hosts
from runbell.task.problem import Problem


def test_each_form_is_accepted():
    forms = ["packages", "GitHub.com", "*.example.com", "db_1:5432", "10.0.0.7", "[::1]:8080", "example.com."]
    assert check_hosts(forms) is None


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("https://api.github.com/repos?x=1", ["api.github.com"]),
        ("http://me:pw@example.com:8080/", ["example.com:8080"]),
        ("http://localhost:3000", ["localhost:3000"]),
        ("github.com/", ["github.com"]),
        ("a.com, b.com", ["a.com", "b.com"]),
        ("[a.com, b.com]", ["a.com", "b.com"]),
        (".example.com", ["*.example.com"]),
        ("*example.com", ["*.example.com"]),
        ("example.com:*", ["example.com"]),
        ("\u201cmy\u2013host.com\u201d", ["my-host.com"]),
        ("ｅxample．com\u200b ", ["example.com"]),
        ("bücher.example", ["xn--bcher-kva.example"]),
        ("fd00::1", ["[fd00::1]"]),
        ("npm", ["packages"]),
        ("Packages", ["packages"]),
    ],
)
def test_what_could_match_nothing_is_refused_with_a_spelling_that_is_accepted(written, meant):
    with pytest.raises(Problem) as problem:
        check_hosts(["kept.com", written])
    assert f"Write `allow_hosts: {json.dumps(['kept.com', *meant])}`" in str(problem.value)
    check_hosts(meant)


@pytest.mark.parametrize(
    ("written", "advice"),
    [
        ("*", "sandbox: true"),
        ("localhost", "localhost:8080"),
        ("localhost:80", "below 1024"),
        ("169.254.1.1", "link-local"),
        *((each, "an entry is") for each in ("", "a.*.com", "a.com:99999", "a.com:0", "10.0.0.0/8", "127.1")),
    ],
)
def test_what_has_no_right_spelling_is_refused_with_the_cause(written, advice):
    with pytest.raises(Problem, match=advice) as problem:
        check_hosts([written])
    assert "Write" not in str(problem.value)

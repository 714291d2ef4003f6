import pytest

pytestmark = pytest.mark.slow


def test_a_long_inbox_comes_in_pages_and_only_what_was_shown_is_read(offline_user):
    user = offline_user
    user("list")
    user.execute("""
        WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 130)
        INSERT INTO runs (key, task, status, trigger, scheduled_at, finished_at, unread)
        SELECT '', iif(n % 2, 'odd', 'even'), 'completed', 'schedule', n, n, 1 FROM numbers
    """)
    assert len(user.json("inbox", "--peek")) == 130
    assert [run["id"] for run in user.json("inbox", "odd", "--peek", "--limit", 2)] == [129, 127]
    first = user("inbox")
    assert (first.stdout.count("completed"), "30 more are unread" in first.stderr) == (100, True)
    assert [run["id"] for run in user.json("inbox")] == list(range(30, 0, -1))

"""The schema, as the steps that build it. A released step is never edited: add another.

Times are seconds since the epoch.
"""

MIGRATIONS = [
    """
    CREATE TABLE meta (key TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;

    CREATE TABLE tasks (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        name TEXT NOT NULL UNIQUE,
        state TEXT NOT NULL,
        -- The index: what the file said when it was last read.
        file TEXT NOT NULL,
        stamp TEXT NOT NULL,
        linked INTEGER NOT NULL,
        present INTEGER NOT NULL,
        error TEXT,
        digest TEXT,
        version INTEGER NOT NULL,
        changed_at REAL NOT NULL,
        schedule TEXT,
        summary TEXT,
        zone TEXT,
        enabled INTEGER NOT NULL,
        on_host INTEGER NOT NULL,
        manual INTEGER NOT NULL,
        max_runs INTEGER,
        delete_when_done INTEGER NOT NULL,
        engine TEXT,
        cwd TEXT,
        description TEXT,
        -- State: every slot up to the cursor has been dealt with.
        anchor REAL,
        until_at REAL,
        cursor REAL,
        next_at REAL,
        runs_started INTEGER NOT NULL,
        failures INTEGER NOT NULL,
        paused INTEGER NOT NULL,
        definition TEXT
    );
    CREATE INDEX tasks_by_file ON tasks (file);
    CREATE INDEX tasks_due ON tasks (next_at) WHERE state = 'active';
    CREATE INDEX tasks_linked ON tasks (file) WHERE linked AND present;
    CREATE INDEX tasks_to_remove ON tasks (file) WHERE state = 'done' AND delete_when_done;

    CREATE TABLE runs (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        key TEXT NOT NULL,
        task TEXT NOT NULL,
        status TEXT NOT NULL,
        reason TEXT,
        trigger TEXT NOT NULL,
        trigger_key TEXT UNIQUE,
        count INTEGER NOT NULL DEFAULT 1,
        scheduled_at REAL NOT NULL,
        last_scheduled_at REAL,
        not_before REAL,
        forced INTEGER NOT NULL DEFAULT 0,
        attempt INTEGER NOT NULL DEFAULT 0,
        cancel_requested INTEGER NOT NULL DEFAULT 0,
        started_at REAL,
        finished_at REAL,
        engine TEXT,
        model TEXT,
        session_name TEXT,
        session_id TEXT,
        writes_in TEXT,
        usage TEXT,
        denials TEXT NOT NULL DEFAULT '[]',
        notes TEXT NOT NULL DEFAULT '[]',
        details TEXT NOT NULL DEFAULT '{}',
        unread INTEGER NOT NULL DEFAULT 0,
        branch TEXT,
        commit_hash TEXT,
        error TEXT,
        CHECK ((status IN ('pending', 'running')) = (finished_at IS NULL))
    );
    CREATE INDEX runs_by_task ON runs (task, id);
    CREATE INDEX runs_unread ON runs (id) WHERE unread;
    CREATE INDEX runs_with_branch ON runs (task, id) WHERE branch NOT NULL;
    CREATE UNIQUE INDEX runs_pending ON runs (task) WHERE status = 'pending';
    CREATE UNIQUE INDEX runs_running ON runs (task) WHERE status = 'running';

    CREATE TABLE run_texts (
        run_id INTEGER PRIMARY KEY REFERENCES runs ON DELETE CASCADE,
        prompt TEXT,
        output TEXT NOT NULL
    );

    -- Apart from the history, so that pruning or forgetting runs does not lift a daily limit.
    CREATE TABLE starts (run_id INTEGER PRIMARY KEY, task TEXT NOT NULL, at REAL NOT NULL);
    CREATE INDEX starts_by_task ON starts (task, at);

    CREATE TABLE sessions (
        engine TEXT NOT NULL,
        name TEXT NOT NULL,
        session_id TEXT NOT NULL,
        PRIMARY KEY (engine, name)
    ) WITHOUT ROWID;
    """,
    """
    ALTER TABLE tasks ADD COLUMN needs_approval INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE runs ADD COLUMN scheduled_others INTEGER NOT NULL DEFAULT 0;

    ALTER TABLE tasks ADD COLUMN stopped INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE tasks ADD COLUMN follows TEXT;
    ALTER TABLE tasks ADD COLUMN has_webhook INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE tasks ADD COLUMN webhook_secret TEXT;
    ALTER TABLE tasks ADD COLUMN alerted TEXT;
    ALTER TABLE tasks ADD COLUMN told TEXT;
    UPDATE tasks SET told = state WHERE state = 'done';
    CREATE INDEX tasks_following ON tasks (follows) WHERE follows NOT NULL;
    CREATE INDEX tasks_with_webhook ON tasks (id) WHERE has_webhook AND present;
    CREATE INDEX tasks_untold ON tasks (id)
        WHERE state IN ('done', 'needs_approval', 'invalid') AND told IS NOT state;
    ALTER TABLE runs ADD COLUMN choice INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE runs ADD COLUMN passed_over INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE runs ADD COLUMN worker TEXT;
    CREATE INDEX runs_by_status ON runs (status, id);
    CREATE INDEX runs_by_trigger ON runs (trigger, id) WHERE trigger != 'schedule';

    CREATE TABLE workers (id TEXT PRIMARY KEY, facts TEXT NOT NULL, answers INTEGER NOT NULL) WITHOUT ROWID;
    -- Of a run's last attempt on a worker. A lost one is `unknown`, and its result may still come.
    CREATE TABLE placements (
        run_id INTEGER PRIMARY KEY REFERENCES runs ON DELETE CASCADE,
        worker_id TEXT NOT NULL,
        is_lost INTEGER NOT NULL
    );
    CREATE INDEX placements_lost ON placements (worker_id) WHERE is_lost;
    CREATE TABLE session_holders (session_id TEXT PRIMARY KEY, worker_id TEXT NOT NULL) WITHOUT ROWID;

    CREATE TABLE run_inputs (
        run_id INTEGER PRIMARY KEY REFERENCES runs ON DELETE CASCADE,
        text TEXT NOT NULL,
        origin TEXT NOT NULL,
        has_passed INTEGER NOT NULL
    );

    -- An empty task is all of them together.
    CREATE TABLE activity (
        task TEXT NOT NULL,
        bucket INTEGER NOT NULL,
        engine TEXT NOT NULL,
        runs INTEGER NOT NULL,
        failed INTEGER NOT NULL,
        input_tokens INTEGER NOT NULL,
        output_tokens INTEGER NOT NULL,
        cached_tokens INTEGER NOT NULL,
        cost_usd REAL NOT NULL,
        estimated INTEGER NOT NULL,
        unpriced INTEGER NOT NULL,
        PRIMARY KEY (task, bucket, engine)
    ) WITHOUT ROWID;
    INSERT INTO activity
    SELECT iif(own, task, ''), CAST(finished_at / 900 AS INTEGER) * 900, iif(own, engine, ''), count(*),
        sum(status IN ('failed', 'blocked', 'unknown')),
        total(json_extract(usage, '$.input_tokens')), total(json_extract(usage, '$.output_tokens')),
        total(json_extract(usage, '$.cached_tokens')), total(json_extract(usage, '$.cost_usd')),
        total(json_extract(usage, '$.cost_is_estimate')),
        sum(usage NOT NULL AND json_extract(usage, '$.cost_usd') IS NULL)
    FROM runs, (SELECT 1 AS own UNION SELECT 0)
    WHERE finished_at NOT NULL AND engine NOT NULL AND status != 'skipped' GROUP BY 1, 2, 3;

    CREATE TABLE limits (
        engine TEXT NOT NULL,
        model TEXT NOT NULL,
        until REAL NOT NULL,
        strikes INTEGER NOT NULL,
        PRIMARY KEY (engine, model)
    ) WITHOUT ROWID;

    CREATE TABLE notices (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        task TEXT NOT NULL,
        run_id INTEGER,
        kind TEXT NOT NULL,
        title TEXT NOT NULL,
        body TEXT NOT NULL,
        address TEXT NOT NULL,
        service TEXT NOT NULL,
        created_at REAL NOT NULL,
        state TEXT NOT NULL DEFAULT 'pending',
        attempts INTEGER NOT NULL DEFAULT 0,
        next_at REAL NOT NULL,
        error TEXT
    );
    CREATE INDEX notices_pending ON notices (address, task, id) WHERE state = 'pending';
    CREATE INDEX notices_by_run ON notices (run_id);

    -- What a person last approved of a repository's task file.
    CREATE TABLE approvals (file TEXT PRIMARY KEY, shown TEXT NOT NULL) WITHOUT ROWID;
    -- What agents asked for beyond their ceiling.
    CREATE TABLE requests (name TEXT PRIMARY KEY, request TEXT NOT NULL) WITHOUT ROWID;
    -- Sign-in links and the dashboard's sessions, each by its hash.
    CREATE TABLE passes (hash TEXT PRIMARY KEY, kind TEXT NOT NULL, expires_at REAL NOT NULL) WITHOUT ROWID;
    """,
    """
    ALTER TABLE tasks ADD COLUMN rejected TEXT;
    ALTER TABLE tasks ADD COLUMN by_agent INTEGER NOT NULL DEFAULT 0;

    -- Each attempt that has ended. `setback` is why another was called for, if one was.
    CREATE TABLE attempts (
        run_id INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
        number INTEGER NOT NULL,
        engine TEXT,
        setback TEXT,
        PRIMARY KEY (run_id, number)
    ) WITHOUT ROWID;
    -- Format 2 kept setbacks only as notes, in order.
    INSERT INTO attempts
    SELECT run_id, row_number() OVER (PARTITION BY run_id ORDER BY position), engine, setback FROM (
        SELECT runs.id AS run_id, note.key AS position,
            iif(value LIKE '% usage limit.', substr(value, 1, instr(value, ' ') - 1), engine) AS engine,
            CASE
                WHEN value = 'An attempt was interrupted before it began.' THEN 'never_started'
                WHEN value = 'The model could not be reached, and no work was done.' THEN 'unreachable'
                WHEN value LIKE 'The session `%` could not be continued, so %' THEN 'session_lost'
                WHEN value LIKE 'The session had reached its context limit, so %' THEN 'session_full'
                WHEN value LIKE '% was at a usage limit.' THEN 'limited'
            END AS setback
        FROM runs, json_each(notes) AS note WHERE attempt > 0 AND notes != '[]'
    ) WHERE setback NOT NULL;

    -- `conversation` is the id of the run that the first reply answered.
    ALTER TABLE runs ADD COLUMN reply_to INTEGER;
    ALTER TABLE runs ADD COLUMN conversation INTEGER;
    CREATE INDEX runs_by_conversation ON runs (conversation, finished_at) WHERE conversation NOT NULL;
    CREATE INDEX runs_asking ON runs (id) WHERE reason = 'question';
    CREATE TABLE replies (run_id INTEGER PRIMARY KEY REFERENCES runs ON DELETE CASCADE, said TEXT NOT NULL);

    -- A task has any number of queued runs, besides its one other pending run.
    ALTER TABLE runs ADD COLUMN queued INTEGER NOT NULL DEFAULT 0;
    DROP INDEX runs_pending;
    CREATE UNIQUE INDEX runs_pending ON runs (task) WHERE status = 'pending' AND NOT queued;
    CREATE INDEX runs_queued ON runs (task, forced DESC, id) WHERE status = 'pending' AND queued;
    -- A queued run can start long after others with higher ids.
    CREATE INDEX runs_from_queue ON runs (task, id) WHERE queued AND NOT forced AND started_at NOT NULL;
    CREATE INDEX runs_by_end ON runs (finished_at) WHERE attempt > 0;

    -- The ended runs of a round over a task's directories, and their notices, until it is over.
    CREATE TABLE round_runs (
        run_id INTEGER PRIMARY KEY REFERENCES runs ON DELETE CASCADE,
        task TEXT NOT NULL,
        slot REAL NOT NULL,
        kind TEXT,
        title TEXT,
        body TEXT
    );

    -- A run's error and answer under its id, as `words.indexed` spells them.
    CREATE VIRTUAL TABLE run_words USING fts5 (
        text, tokenize = 'unicode61 remove_diacritics 2', columnsize = 0
    );
    INSERT INTO run_words (rowid, text)
    SELECT id, indexed_words(coalesce(error, '') || ' ' || output) FROM runs JOIN run_texts ON run_id = id;
    CREATE TRIGGER forget_words AFTER DELETE ON runs BEGIN DELETE FROM run_words WHERE rowid = old.id; END;

    -- What a notice lets the linked phone do, and what the phone has sent.
    CREATE TABLE offers (
        token TEXT PRIMARY KEY,
        choice TEXT NOT NULL,
        run_id INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
        shown TEXT NOT NULL,
        expires_at REAL NOT NULL,
        is_used INTEGER NOT NULL
    ) WITHOUT ROWID;
    CREATE INDEX offers_by_run ON offers (run_id);
    CREATE TABLE answers (
        id TEXT NOT NULL UNIQUE,
        sent_at REAL NOT NULL,
        token TEXT NOT NULL,
        text TEXT NOT NULL,
        is_settled INTEGER NOT NULL DEFAULT 0,
        awaited_run INTEGER
    );

    ALTER TABLE tasks ADD COLUMN watches TEXT;
    CREATE INDEX tasks_watching ON tasks (id) WHERE watches NOT NULL AND state = 'active';
    -- Of each task's `watch`: its last look, and the lines or files that it knows, by their hashes.
    CREATE TABLE looks (
        task_id INTEGER PRIMARY KEY REFERENCES tasks ON DELETE CASCADE,
        subject TEXT,
        at REAL,
        error TEXT,
        failed_at REAL
    );
    CREATE TABLE seen (
        task_id INTEGER NOT NULL REFERENCES tasks ON DELETE CASCADE,
        key BLOB NOT NULL,
        stamp TEXT NOT NULL,
        gone_at REAL,
        echoes INTEGER NOT NULL,
        PRIMARY KEY (task_id, key)
    ) WITHOUT ROWID;

    ALTER TABLE run_inputs ADD COLUMN event TEXT NOT NULL DEFAULT '';
    -- What a follower of several tasks has of them so far.
    CREATE TABLE leader_answers (
        id INTEGER PRIMARY KEY,
        follower_id INTEGER NOT NULL REFERENCES tasks ON DELETE CASCADE,
        leader TEXT NOT NULL,
        text TEXT NOT NULL
    );
    CREATE INDEX answers_by_follower ON leader_answers (follower_id, leader);

    ALTER TABLE tasks ADD COLUMN continuous INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE tasks ADD COLUMN idle_steps INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE tasks ADD COLUMN spent_usd REAL NOT NULL DEFAULT 0;
    ALTER TABLE tasks ADD COLUMN spent_tokens INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE tasks ADD COLUMN out_of_budget INTEGER NOT NULL DEFAULT 0;
    UPDATE tasks SET (spent_usd, spent_tokens) = (
        SELECT total(cost_usd), total(input_tokens + output_tokens + cached_tokens)
        FROM activity WHERE task = name
    );

    -- The version at which a task left its file, so that the next one there does not repeat it.
    CREATE TABLE last_versions (file TEXT PRIMARY KEY, version INTEGER NOT NULL) WITHOUT ROWID;
    CREATE TRIGGER task_deleted AFTER DELETE ON tasks BEGIN
        INSERT INTO last_versions VALUES (old.file, old.version)
        ON CONFLICT (file) DO UPDATE SET version = max(version, excluded.version);
    END;
    CREATE TRIGGER task_moved AFTER UPDATE OF file ON tasks WHEN old.file != new.file BEGIN
        INSERT INTO last_versions VALUES (old.file, old.version)
        ON CONFLICT (file) DO UPDATE SET version = max(version, excluded.version);
    END;
    """,
]

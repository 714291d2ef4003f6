"""A copy of the whole database, as a backup holds it."""

from collections.abc import Mapping

from runbell.store import task_rows
from runbell.store.database import Database

# What lets someone in, or would be sent or acted on a second time. All else is kept, whatever its table.
_DROP_WHAT_IS_LIVE = """
    BEGIN;
    DELETE FROM passes;
    DELETE FROM offers;
    UPDATE answers SET is_settled = 1, token = '', text = '', awaited_run = NULL;
    DELETE FROM leader_answers;
    DELETE FROM looks;
    DELETE FROM seen;
    DELETE FROM notices WHERE state = 'pending';
    DELETE FROM round_runs;
    DELETE FROM placements WHERE is_lost;
    COMMIT;
"""
_TEXT_COLUMNS = """
    SELECT tables.name, columns.name
    FROM sqlite_master AS tables, pragma_table_info(tables.name) AS columns
    WHERE tables.type = 'table' AND (columns.type = 'TEXT' OR sql LIKE 'CREATE VIRTUAL%')
"""


def hold_still(reader: Database) -> None:
    """From now on this connection sees no one else's changes."""
    reader.execute("BEGIN")
    reader.execute("SELECT 1 FROM meta").fetchall()


def drop_what_is_live(db: Database) -> None:
    db.executescript(_DROP_WHAT_IS_LIVE)


def every_task(db: Database) -> list[task_rows.TaskRow]:
    """Also those whose file is away."""
    names = db.execute("SELECT name FROM tasks ORDER BY name").fetchall()
    return [row for (name,) in names if (row := task_rows.get(db, name))]


def replace_everywhere(db: Database, replacements: Mapping[str, str]) -> None:
    for table, column in db.execute(_TEXT_COLUMNS).fetchall():
        statement = (
            f'UPDATE "{table}" SET "{column}" = replace("{column}", ?1, ?2) WHERE instr("{column}", ?1)'
        )
        db.executemany(statement, replacements.items())


def compact(db: Database) -> None:
    """What was removed stays in the full-text index and in free pages until then."""
    db.execute("INSERT INTO run_words (run_words) VALUES ('optimize')")
    db.execute("VACUUM")


def forget_stamps(db: Database) -> None:
    """Every task file is then read again, since a backup has its keys without their secrets."""
    db.execute("UPDATE tasks SET stamp = ''")

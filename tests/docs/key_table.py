"""The table of keys in the manual and their schema, made from the Task model. Run this to rewrite both."""

import json
import re
from pathlib import Path

from runbell.task.schema import file_schema
from runbell.task.values import key_facts, task_type

PAGE = Path(__file__).parents[2] / "docs/reference/tasks.md"
SCHEMA = PAGE.parents[1] / "task.schema.json"


def current_schema():
    return json.dumps(file_schema(), ensure_ascii=False, indent=1) + "\n"


def with_current_table(text):
    rows = ["| Key | Meaning | Default | Example |", "|---|---|---|---|"]
    for field in task_type().fields:
        if field.name != "prompt":
            facts = key_facts()[field.name]
            default = json.dumps(field.default).strip('"') if isinstance(field.default, str | int) else ""
            rows.append(
                f"| `{field.name}` | {facts['description']} | {default and f'`{default}`'} "
                f"| `{facts['example']}` |"
            )
    return re.sub(r"(?s)(?<=<!-- keys -->\n).*(?=<!-- /keys -->)", lambda _: "\n".join(rows) + "\n", text)


if __name__ == "__main__":
    PAGE.write_text(with_current_table(PAGE.read_text()))
    SCHEMA.write_text(current_schema())

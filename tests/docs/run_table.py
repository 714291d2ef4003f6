"""The table of a run's fields in the manual, made from `RunRecord`. Run this to rewrite it."""

import re
from pathlib import Path

import msgspec

from runbell.app.views.run_record import RunRecord

PAGE = Path(__file__).parents[2] / "docs/reference/commands.md"


def with_current_table(text):
    _, parts = msgspec.json.schema_components([RunRecord])
    rows = ["| A run's field | Meaning |", "|---|---|"]
    for name, field in parts["RunRecord"]["properties"].items():
        inner = parts.get("".join(re.findall(r"defs/(\w+)", str(field))), {})
        words = inner.get("properties") or (inner["enum"] if name == "trigger" else ())
        listed = ", ".join(f"`{word}`" for word in words)
        rows.append(f"| `{name}` | {field['description']}{listed and f': {listed}'} |")
    return re.sub(r"(?s)(?<=<!-- run -->\n).*(?=<!-- /run -->)", lambda _: "\n".join(rows) + "\n", text)


if __name__ == "__main__":
    PAGE.write_text(with_current_table(PAGE.read_text()))

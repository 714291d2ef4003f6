"""Every message that the dashboard can show. Run this module to list those that a catalog lacks."""

from pathlib import Path

from babel.messages import extract, pofile

from runbell.library.templates import find_templates
from runbell.web.pages.language import CATALOGS

METHODS = [("**.py", "python"), ("**.html", "jinja2.ext:babel_extract")]


def used():
    found = {message for _, _, message, *_ in extract.extract_from_dir(CATALOGS.parent, METHODS)}
    return found | {template.description for template in find_templates(Path("/"), []).values()}


def translated(code):
    with (CATALOGS / f"{code}.po").open("rb") as file:
        return {message.id for message in pofile.read_po(file) if message.id and message.string}


if __name__ == "__main__":
    print("\n".join(sorted(used() - translated("ja"))))

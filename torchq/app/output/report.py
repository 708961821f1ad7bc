"""One self-contained HTML page per job. Every value is escaped, so users' text stays text."""

import base64
from pathlib import Path

import jinja2

from torchq.app.output.console import number
from torchq.app.output.summary import as_json
from torchq.app.output.tables import Table, first_rows
from torchq.app.settings.schema import Tree, flat

MAX_ROWS = 500
DIGITS = 7


def page(title: str, text: str, captions: dict[Path, str], heading: str, table: Table, settings: Tree) -> str:
    """The page, with each image that `captions` names inside it."""
    source = Path(__file__).with_name("report.html").read_text("utf-8")
    template = jinja2.Environment(autoescape=True).from_string(source)
    return template.render(
        title=title,
        text=text,
        figures=[
            (path.stem, caption, base64.b64encode(path.read_bytes()).decode()) for path, caption in captions.items()
        ],
        heading=heading.capitalize(),
        header=list(table),
        rows=[[number(as_json(cell), DIGITS) for cell in row] for row in first_rows(table, MAX_ROWS)],
        total=len(next(iter(table.values()), ())),
        settings={key: value for key, value in flat(settings).items() if _is_set(key, value)},
    )


def _is_set(key: str, value: object) -> bool:
    return value is not None and not (key.startswith("columns.") and value == "auto")

"""One self-contained HTML page per job. Every value is escaped, so users' text stays text."""

import base64
from pathlib import Path

import jinja2

from torchq.app.output.decision import Decision
from torchq.app.output.report_tables import ShownTable, shown
from torchq.app.settings.schema import Tree, flat


def page(
    title: str,
    decision: Decision | None,
    decision_images: dict[Path, str],
    text: str,
    images: dict[Path, str],
    table: ShownTable | None,
    settings: Tree,
) -> str:
    """The decision, if there is one, then the text with its images and table. Images are given with their captions."""
    source = Path(__file__).with_name("report.html").read_text("utf-8")
    template = jinja2.Environment(autoescape=True, trim_blocks=True).from_string(source)
    return template.render(
        title=title,
        decision=decision,
        decision_figures=_embedded(decision_images),
        decision_table=decision and shown(decision.table_title, decision.table, decision.highlighted),
        more_tables=[shown(*titled) for titled in decision.more_tables.items()] if decision else [],
        text=text,
        figures=_embedded(images),
        table=table,
        settings={key: value for key, value in flat(settings).items() if _is_set(key, value)},
    )


def _embedded(images: dict[Path, str]) -> list[tuple[str, str, str]]:
    return [(path.stem, caption, base64.b64encode(path.read_bytes()).decode()) for path, caption in images.items()]


def _is_set(key: str, value: object) -> bool:
    return value is not None and not (key.startswith("columns.") and value == "auto")

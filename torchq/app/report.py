"""One self-contained HTML page per job. Every value is escaped, so users' text stays text."""

import base64
from pathlib import Path
from typing import Any

import jinja2

from torchq.app.console import number
from torchq.app.folder import Folder, strict
from torchq.app.settings import flat
from torchq.files.writing import write_text

MAX_ROWS = 500
CAPTIONS = {
    "error": "Means over runs, with 95% bands. A dashed line is the prediction.",
    "histograms": (
        "The final error of the noisiest, a middling and the quietest pair, "
        "with the density that the central limit theorem predicts."
    ),
    "eigenvalues": "The error falls like 1/n when every eigenvalue of A lies left of the dashed line.",
    "advantages": (
        "How much worse each other action looks than the chosen one, with its interval. The closest calls come first."
    ),
}


def write(
    folder: Folder,
    title: str,
    text: str,
    options: dict[str, Any],
    images: list[Path],
    table: dict[str, Any],
    heading: str = "Policy",
) -> None:
    template = jinja2.Environment(autoescape=True).from_string(
        Path(__file__).with_name("report.html").read_text("utf-8")
    )
    page = template.render(
        title=title,
        text=text,
        settings={
            key: value
            for key, value in flat(options).items()
            if value is not None and not (key.startswith("columns.") and value == "auto")
        },
        figures=[
            (image.stem, CAPTIONS.get(image.stem, ""), base64.b64encode(image.read_bytes()).decode())
            for image in images
        ],
        heading=heading,
        header=list(table),
        rows=list(
            zip(*([number(value, 7) for value in strict(column[:MAX_ROWS])] for column in table.values()), strict=True)
        ),
        total=len(next(iter(table.values()), ())),
    )
    write_text(folder / "report.html", page)

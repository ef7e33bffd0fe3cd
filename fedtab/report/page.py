"""report.html: a study's status, tables and figures in one file that needs no other."""

import base64
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import jinja2

from fedtab.files import write_text
from fedtab.report.page_template import TEMPLATE
from fedtab.report.selection import STATUS_WORDS, Selection
from fedtab.runs.grid import RunKey

REMARKS = {
    "warnings": "Warning",
    "variant": "Not the published method",
    "partition_note": "Not the usual partition",
}


def write_page(
    selection: Selection,
    path: Path,
    *,
    title: str,
    description: str,
    notices: Sequence[str],
    tables: Sequence[Path],
    figures: Sequence[Path],
) -> None:
    """tables, figures: the stems that were given to `write_table` and `save_figure`."""
    counts = Counter(run.status for run in selection.runs)
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    page = environment.from_string(TEMPLATE).render(
        title=title,
        description=description,
        notices=notices,
        planned=len(selection.runs),
        counts={status: counts[status] for status in STATUS_WORDS if counts[status]},
        words=STATUS_WORDS,
        gaps=_gaps(selection),
        remarks=_remarks(selection),
        tables=[(stem.name, Path(f"{stem}.html").read_text(encoding="utf-8")) for stem in tables],
        figures=[(stem.name, _embedded(Path(f"{stem}.png"))) for stem in figures],
        versions=_versions(selection),
    )
    write_text(path, page + "\n")


def _gaps(selection: Selection) -> dict[tuple[str, str], list[RunKey]]:
    """The runs that did not end well, by status and cause, failures first."""
    gaps: dict[tuple[str, str], list[RunKey]] = {}
    for status in ("failed", "diverged", "skipped", "missing"):
        for run in selection.runs:
            if run.status == status:
                gaps.setdefault((status, run.reason), []).append(run.key)
    return gaps


def _remarks(selection: Selection) -> dict[tuple[str, str], list[RunKey]]:
    """The runs whose records hold each sentence, by its heading."""
    remarks: dict[tuple[str, str], list[RunKey]] = {}
    for detail, heading in REMARKS.items():
        for run in selection.runs:
            found = run.record and run.record.details.get(detail)
            for sentence in dict.fromkeys(
                [found] if found and isinstance(found, str) else found or ()
            ):
                remarks.setdefault((heading, sentence), []).append(run.key)
    return remarks


def _versions(selection: Selection) -> list[str]:
    used = {pair for record in selection.records for pair in record.versions.items()}
    return [f"{name} {version}" for name, version in sorted(used)]


def _embedded(picture: Path) -> str:
    return f"data:image/png;base64,{base64.b64encode(picture.read_bytes()).decode()}"

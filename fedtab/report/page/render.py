"""report.html: a study's answer, tables, figures and status in one file that needs no other."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2

from fedtab.files import write_text
from fedtab.report.page.answer.card import card
from fedtab.report.page.answer.overview import overview
from fedtab.report.page.sections import sections
from fedtab.report.phrases import counted
from fedtab.report.results.selection import STATUS_WORDS, Selection
from fedtab.runs.grid import RunKey
from fedtab.runs.record import LEARNED_NOTHING

REMARKS = {
    "warnings": "Warning",
    "variant": "Not the published method",
    "partition_note": "Not the usual partition",
}
GLOSSARY = {
    "linear": "linear or logistic regression",
    "mlp": "a plain neural network",
    "resnet": "a residual network",
    "tabnet": "the network TabNet",
    "rf": "a random forest",
    "gbdt": "boosted trees",
    "xgb": "XGBoost's boosted trees",
}
MOST_REMARKS = 12  # the others are folded away

Remarks = dict[tuple[str, str, str], list[RunKey]]  # runs by style, heading and sentence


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
    found = Counter(run.status for run in selection.runs)
    counts = {status: found[status] for status in STATUS_WORDS if found[status]}
    remarks = _remarks(selection)
    troubles = [f"{n:,} {STATUS_WORDS[status]}" for status, n in counts.items() if status != "ok"]
    if warnings := sum(heading == REMARKS["warnings"] for _, heading, _ in remarks):
        troubles.append(counted(warnings, "warning"))
    if hollow := [run.key for run in selection.runs if run.learned_nothing]:
        troubles.append(f"{len(hollow):,} learned nothing")
        remarks = {("warning", "Learned nothing", f"{LEARNED_NOTHING}."): hollow} | remarks
    remarks = (
        _gaps(selection, "failed") | remarks | _gaps(selection, "skipped", "missing", "diverged")
    )
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = environment.get_template("template.html", globals={"counted": counted}).render(
        title=title,
        description=description,
        troubles=", ".join(troubles),
        overview=overview(selection),
        cards=[card(selection, dataset) for dataset in selection.datasets],
        glossary={
            selection.styles[m].label: GLOSSARY[m] for m in GLOSSARY if m in selection.styles
        },
        sections=sections(tables, figures),
        transports={record.details.get("transport") for record in selection.records},
        planned=len(selection.runs),
        counts=counts,
        words=STATUS_WORDS,
        notices=notices,
        remarks=[(*remark, keys) for remark, keys in remarks.items()],
        most_remarks=MOST_REMARKS,
        versions=_versions(selection),
        checksums=list(dict.fromkeys((r.dataset, r.data.checksum) for r in selection.records)),
    )
    write_text(path, page + "\n")


def _gaps(selection: Selection, *statuses: str) -> Remarks:
    gaps: Remarks = {}
    for status in statuses:
        for run in selection.runs:
            if run.status == status:
                heading = STATUS_WORDS[status].capitalize()
                # Each round would make a group of its own; metrics.csv has them.
                reason = "" if status == "diverged" else run.reason
                gaps.setdefault((status, heading, reason), []).append(run.key)
    return gaps


def _remarks(selection: Selection) -> Remarks:
    remarks: Remarks = {}
    for detail, heading in REMARKS.items():
        for run in selection.runs:
            found: Any = run.record and run.record.details.get(detail)
            for sentence in dict.fromkeys(
                [found] if found and isinstance(found, str) else found or ()
            ):
                remarks.setdefault(("warning", heading, sentence), []).append(run.key)
    return remarks


def _versions(selection: Selection) -> list[str]:
    used = {pair for record in selection.records for pair in record.versions.items()}
    return [f"{name} {version}" for name, version in sorted(used)]

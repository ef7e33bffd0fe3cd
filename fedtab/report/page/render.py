"""report.html: a study's answer, tables, figures and status in one file that needs no other.

With it come the answer as plain text, and a model card for each data set.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import Any
from urllib.parse import quote

import jinja2

from fedtab.files import write_text
from fedtab.report import ANSWER, MODEL_CARD
from fedtab.report.page.answer.best import comparison
from fedtab.report.page.answer.card import Card, card
from fedtab.report.page.answer.gaps import tally
from fedtab.report.page.answer.overview import overview
from fedtab.report.page.methods import terms
from fedtab.report.page.model_card import About, model_card
from fedtab.report.page.sections import RECOMMENDED, Group, sections
from fedtab.report.phrases import counted
from fedtab.report.results.selection import STATUS_WORDS, Selection
from fedtab.runs.grid import RunKey
from fedtab.runs.record import LEARNED_NOTHING

REMARKS = {
    "warnings": "Warning",
    "variant": "Not the published method",
    "partition_note": "Not the usual partition",
}
MOST_REMARKS = 12  # the others are folded away
TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)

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
    about: Mapping[str, About] = MappingProxyType({}),
) -> None:
    """tables, figures: the stems that were given to `write_table` and `save_figure`.
    about: by data set.
    """
    found = Counter(run.status for run in selection.runs)
    counts = {status: found[status] for status in STATUS_WORDS if found[status]}
    remarks = _remarks(selection)
    troubles = []
    if warnings := sum(heading == REMARKS["warnings"] for _, heading, _ in remarks):
        troubles.append(counted(warnings, "warning"))
    if hollow := [run.key for run in selection.runs if run.learned_nothing]:
        troubles.append(f"{len(hollow):,} learned nothing")
        remarks = {("warning", "Learned nothing", f"{LEARNED_NOTHING}."): hollow} | remarks
    remarks = (
        _gaps(selection, "failed") | remarks | _gaps(selection, "skipped", "missing", "diverged")
    )
    cards = [card(selection, dataset) for dataset in selection.datasets]
    # The curves need two classes, which planning can't know.
    idle = {f"decision-{each.dataset}" for each in cards if not (each.case and each.case.decision)}
    shown = sections(tables, [stem for stem in figures if stem.name not in idle])
    links = _write_model_cards(path.parent, cards, shown.get(RECOMMENDED, []), about)
    page = _rendered(
        "template.html",
        title=title,
        description=description,
        troubles=", ".join(troubles),
        gaps=tally(selection.runs),
        cards=cards,
        links=links,
        overview=overview(selection),
        comparisons={dataset: comparison(selection, dataset) for dataset in selection.datasets},
        terms=terms(selection),
        sections=shown,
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
    write_text(path.parent / ANSWER, "".join(f"{line}\n" for c in cards for line in c.summary))
    write_text(path, page)


def _rendered(template: str, **content: Any) -> str:
    return TEMPLATES.get_template(template, globals={"counted": counted}).render(content) + "\n"


def _write_model_cards(
    folder: Path,
    cards: Sequence[Card],
    groups: Sequence[Group],
    about: Mapping[str, About],
) -> dict[str, str]:
    """Return each data set's link. A partial report has its cards in its own folder."""
    for former in folder.glob(f"runs/*/*/*/*/*/{MODEL_CARD}"):
        former.unlink()
    links = {}
    for each in cards:
        if case := each.case:
            page = _rendered(
                "model_card.html",
                answer=each,
                label=case.label,
                folder=case.choice.run.key.folder,
                card=model_card(case, about.get(each.dataset, {})),
                parts=[
                    (g, part) for g in groups for part in g.parts if part.subject == each.dataset
                ],
                versions=[" ".join(pair) for pair in case.choice.record.versions.items()],
            )
            place = Path(case.choice.run.key.folder, MODEL_CARD)
            write_text(folder / place, page)
            links[each.dataset] = quote(place.as_posix())
    return links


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

"""Where each table and figure goes on the page, and which of them start unfolded."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from fedtab.report.page.pictures import Picture, cut_up

# A heading for each kind of table or figure, by section.
RECOMMENDED = "Recommended model"
SECTIONS = {
    RECOMMENDED: {
        "decision": "What it flags",
        "alone": "Against training alone",
        "subgroups": "Subgroups",
        "by-site": "Score and calibration by site",
    },
    "Models": {
        "differences": "Differences to the leader",
        "ranks": "Mean ranks",
        "scores": "Scores",
        "r2": "R²",
        "auc": "AUC",
        "all-scores": "All scores",
        "calibration": "Calibration",
        "clients": "Score by number of clients",
        "sweep": "Score by setting",
    },
    "Clients": {
        "sites": "Each site's gain over the same type of model",
        "gains": "Gain over the same type of model, trained alone",
        "per-client": "Scores per client",
    },
    "Costs": {
        "tradeoff": "Score by time and bytes",
        "frameworks": "Score and cost by framework",
        "costs": "Costs",
        "messages": "Messages and time on a network",
        "to-target": "Rounds and bytes to a target",
        "traffic": "Validation score by traffic",
    },
    "Published": {"published": "Ours against published", "fedtree": "Ours against FedTree"},
    "Columns": {"importance": "Importance", "coefficients": "Effects in the regression"},
    "Training": {"curves": "Validation score by round", "losses": "Validation loss by round"},
    "Data": {"datasets": "Data sets", "partitions": "Partitions"},
    "More": {"": "Other"},
}
KEY_PARTS = {
    *(("table", kind) for kind in ("alone", "subgroups", "differences", "frameworks", "datasets")),
    *(
        ("figure", kind)
        for kind in (
            "decision",
            "ranks",
            "tradeoff",
            "frameworks",
            "importance",
            "sweep",
            "published",
        )
    ),
}
MOST_LINES = 2  # of one kind; with more, all its parts start folded and share a line


@dataclass(frozen=True)
class Part:
    subject: str  # the experiment or data set
    file: str
    content: str | Picture  # a table's HTML, or a figure


@dataclass(frozen=True)
class Group:
    """The tables, or the figures, of one kind."""

    form: str  # "table" or "figure"
    heading: str
    parts: list[Part]
    is_key: bool

    @property
    def is_crowded(self) -> bool:
        return len(self.parts) > MOST_LINES


def sections(tables: Sequence[Path], figures: Sequence[Path]) -> dict[str, list[Group]]:
    """tables, figures: stems, each named by its kind and then its subject."""
    kinds = [kind for headings in SECTIONS.values() for kind in headings]
    parts: dict[tuple[str, str], list[Part]] = {}
    for form, stems in (("table", tables), ("figure", figures)):
        for stem in stems:
            kind = next((kind for kind in kinds if f"{stem.name}-".startswith(f"{kind}-")), "")
            parts.setdefault((form, kind), []).append(_part(form, kind, stem))
    found: dict[str, list[Group]] = {}
    for section, headings in SECTIONS.items():
        if section == "Models":  # it starts with sentences, whatever tables there are
            found[section] = []
        for (kind, heading), form in product(headings.items(), ("figure", "table")):
            if own := parts.get((form, kind)):
                group = Group(form, heading, own, (form, kind) in KEY_PARTS)
                found.setdefault(section, []).append(group)
    return found


def _part(form: str, kind: str, stem: Path) -> Part:
    subject = stem.name.removeprefix(kind).removeprefix("-")
    if form == "table":
        markup = Path(f"{stem}.html").read_text(encoding="utf-8")
        return Part(subject, f"tables/{stem.name}.csv", markup)
    return Part(subject, f"figures/{stem.name}.pdf", cut_up(Path(f"{stem}.png")))

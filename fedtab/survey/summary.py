"""What `fedtab init` prints of a table and of its study."""

import re
import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from fedtab.data.table import Table
from fedtab.ingest.cells.categories import is_yes_no
from fedtab.ingest.names import name_key
from fedtab.survey.advice import further_questions, rare_share
from fedtab.survey.findings import SUGGESTED, WIDTH, counted, names, one_line, quoted, short, some
from fedtab.survey.profiles import File
from fedtab.survey.proposal import Proposal
from fedtab.survey.survey import Survey

MOST_COLUMNS, MOST_LABELS = 200, 12
SITE_NAME = re.compile(r"(site|hospital|clinic|centre|center|branch|institution)(id|name|code)?")
FORMATS = {
    name.lower(): name
    for name in ("text", "Excel", "Parquet", "LIBSVM", "Stata", "SPSS", "SAS", "ARFF")
}
HEADLINES = {"auc": "AUC", "accuracy": "accuracy", "rmse": "RMSE"}


def summary(proposal: Proposal, study: str) -> list[str]:
    survey = proposal.survey
    everywhere = dict.fromkeys(name for file in survey.files for name in file.columns)
    expected = [] if "id_column" in survey.entry else list(everywhere)
    lines = [*(_file(file, expected) for file in survey.files), ""]
    if table := survey.table:
        if any(finding.settings for finding in survey.urgent):
            lines.append('With the suggestions under "Settle first" taken:')
        lines += [*_aligned([*_facts(proposal, table)]), "", *_columns(survey, table)]
    elif "federation" in survey.entry:
        lines += [*_aligned([*_facts_of_sites(proposal)]), "", *_columns_of_files(survey)]
        lines.append("The sites round their counts of classes and of missing values.")
    else:
        lines += ["The run would refuse this data as it is.", *_columns_of_files(survey)]
    if questions := list(further_questions(survey, proposal.has_sites)):
        lines += ["", "The test rows are drawn at random. The study's data set can take more keys:"]
        lines += [line for text in questions for line in _item(text)]
    for title, is_urgent in (("Warnings:", False), ("Settle first:", True)):
        texts = [finding.text for finding in survey.findings if finding.is_urgent == is_urgent]
        lines += ["", title, *(line for text in texts for line in _item(text))] * bool(texts)
    return [*map(one_line, lines), "", *_next_steps(proposal, study)]


def _file(file: File, columns: Sequence[str]) -> str:
    layout = file.layout
    facts = [FORMATS[layout["format"]]]
    facts += [f"{key} {layout[key]!r}" for key in ("sheet", "separator") if key in layout]
    facts += [layout["encoding"]] if layout.get("encoding", "utf-8") != "utf-8" else []
    facts += ["decimal commas"] * (layout.get("decimal") == ",")
    facts += ["no header"] * (layout.get("header") is False)
    facts += [counted(file.rows, "row"), counted(len(file.columns), "column")]
    lacking = [name for name in columns if name not in file.columns]
    return f"{file.path.name}: {', '.join(facts)}" + f"; lacks {names(lacking)}" * bool(lacking)


def _facts(proposal: Proposal, table: Table) -> Iterator[tuple[str, str]]:
    schema, target, entry = table.schema, table.rows.target, proposal.survey.entry
    notes = {setting.keys[0]: setting.note for setting in proposal.survey.given}
    yield "Rows", f"{len(target):,}"
    doubt = f" ({notes['task']})" * bool(notes["task"])
    yield "Task", f"{schema.task} of {quoted(schema.target)}{doubt}"
    if schema.task == "classification":
        yield "Classes", _tally(schema.classes, target)
    else:
        yield "Range", f"{target.min():.6g} to {target.max():.6g}"
    if "positive" in entry:
        yield "Positive", f"{quoted(entry['positive'])}, {notes['positive'].partition(';')[0]}"
    yield "Headline", HEADLINES[proposal.metric]
    if proposal.has_sites:
        yield "Clients", _tally(table.site_names, table.site)
        return
    yield "Clients", f"{proposal.clients}, simulated by dividing the rows at random"
    likely = [c.name for c in schema.columns if SITE_NAME.fullmatch(name_key(c.name))]
    if table.site_names:
        yield "", f"All rows are of one site, {quoted(table.site_names[0])}."
    else:
        hint = f"If {quoted(likely[0])}" if likely else "If a column"
        yield "", f"{hint} names real sites, give it as --client-column."


def _facts_of_sites(proposal: Proposal) -> Iterator[tuple[str, str]]:
    entry, notes = proposal.survey.entry, {s.keys[0]: s.note for s in proposal.survey.given}
    yield "Rows", f"{proposal.rows:,}" + " at most, once matched" * ("id_column" in entry)
    doubt = f" ({notes['task']})" * bool(notes["task"])
    yield "Task", f"{entry['task']} of {quoted(entry['target'])}{doubt}"
    if entry["task"] == "classification":
        classes = proposal.survey.classes
        yield (
            "Classes",
            some((f"{short(n)} (about {c:,})" for n, c in classes.items()), MOST_LABELS),
        )
    if "positive" in entry:
        yield "Positive", f"{quoted(entry['positive'])}, {notes['positive'].partition(';')[0]}"
    yield "Headline", HEADLINES[proposal.metric]


def _tally(labels: Sequence[str], codes: np.ndarray) -> str:
    counts = zip(labels, np.bincount(codes), strict=True)
    return f"{len(labels):,}: " + some((f"{short(n)} ({c:,})" for n, c in counts), MOST_LABELS)


def _columns(survey: Survey, table: Table) -> list[str]:
    dates, rows = table.schema.reading.get("dates", ()), []
    for column, values in zip(table.schema.columns, table.rows.features.T, strict=True):
        offset = table.schema.reading.get("offsets", {}).get(column.name, 0)
        filled = values[~np.isnan(values)].astype(float) + offset
        if (categories := column.categories) is not None:
            kind = "yes/no" if is_yes_no(categories) else "category"
            found = some(map(short, categories), 4)
        else:
            kind = "date" if column.name in dates else "number"
            ends = (filled.min(), filled.max()) if filled.size else ()
            found = " to ".join(
                str(np.datetime64(int(end), "D"))
                if kind == "date"
                else f"{end:.{12 if offset else 6}g}"
                for end in ends
            )
        rows.append((short(column.name), kind, _gaps(len(filled), len(values)), found))
    entry = survey.entry
    roles = dict.fromkeys(entry.get("drop", ()), "dropped")
    roles |= {
        entry[key]: key for key in ("target", "client_column", "group_column") if key in entry
    }
    lines = _aligned([("column", "type", "missing", "values"), *rows[:MOST_COLUMNS]])
    if rest := Counter(row[1] for row in rows[MOST_COLUMNS:]):
        lines.append(f"Further columns: {some(f'{kind} ({n:,})' for kind, n in rest.items())}")
    return [*lines, "Not features: " + ", ".join(f"{short(n)} ({r})" for n, r in roles.items())]


def _columns_of_files(survey: Survey) -> list[str]:
    files, rows = survey.files, [("column", "type", "missing")]
    are_joined = "id_column" in survey.entry
    for name in dict.fromkeys(name for file in files for name in file.columns):
        parts = [file.columns[name] for file in files if name in file.columns]
        total = sum(file.rows for file in files if name in file.columns or not are_joined)
        kinds = " or ".join(dict.fromkeys(part.kind for part in parts))
        rows.append((short(name), kinds, _gaps(sum(part.filled for part in parts), total)))
    return _aligned(rows[: MOST_COLUMNS + 1])


def _gaps(filled: int, rows: int) -> str:
    return f"{rows - filled:,} ({1 - filled / rows:.1%})" if filled < rows else "0"


def _aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def _item(text: str) -> list[str]:
    return textwrap.wrap(one_line(text), WIDTH, initial_indent="- ", subsequent_indent="  ")


def _next_steps(proposal: Proposal, study: str) -> Iterator[str]:
    workload = proposal.workload
    where = "on a fast link" if "federation" in proposal.survey.entry else "on one core"
    yield (
        f"Wrote {study}: {counted(workload.runs, 'run')} with {counted(workload.seeds, 'seed')}, "
        f"roughly {max(round(workload.seconds / 60), 2)} minutes {where}."
    )
    if (share := rare_share(proposal.survey)) is not None:
        yield f"One class has only {share:.1%} of the rows, so it sets a `threshold` for flagging."
    if workload.sample:
        yield (
            f"To save time, it uses a sample: {workload.sample:,} of the {proposal.rows:,} rows. "
            "Delete `rows` there to use all."
        )
    if urgent := proposal.survey.urgent:
        yield "Settle what is listed above first, or the run may be refused or wrong."
        if any(finding.settings for finding in urgent):
            yield f'Suggestions are in {study}: delete "{SUGGESTED}" from those that are right.'
    yield f"{'Then' if urgent else 'Next'}: fedtab run"

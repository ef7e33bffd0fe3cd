"""`fedtab init --federation`: from the sites' aggregates to a data set's settings and findings."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from fedtab.errors import FedtabError, suggest
from fedtab.ingest.names import name_key
from fedtab.ingest.per_site import label_holder_first
from fedtab.registry import FEWEST_TO_MASK
from fedtab.sites.coordinator import Sites, say
from fedtab.sites.invitations import invited
from fedtab.study.datasets import SITE_COLUMN
from fedtab.survey.aggregates import ColumnSummary, FileSummary
from fedtab.survey.differences import KINDS, align, disagreements, usual_site
from fedtab.survey.findings import Finding, Setting, names, one_line, quoted, some
from fedtab.survey.labels import are_numbers, positive_class, translation, unmatched_labels
from fedtab.survey.profiles import EXAMPLES, File, Profile
from fedtab.survey.reading import MOST_LISTED, Request, unreadable
from fedtab.survey.summary import FORMATS
from fedtab.survey.survey import Survey, guess_task, study_name

Replies = Mapping[str, FileSummary]
Columns = dict[str, dict[str, tuple[Profile, ColumnSummary]]]  # by name, and then by site


def ask_sites(folder: Path, id_column: str | None) -> Replies:
    if len(invitees := invited(folder)) < 2:
        raise FedtabError("A federation needs two sites or more. Add some: fedtab invite NAME")
    with Sites(folder, invitees, say) as sites:
        replies = sites.persist(lambda: sites.ask("survey", id_column, kind=FileSummary))
    return dict(zip(invitees, replies, strict=True))


def survey_sites(request: Request, id_column: str | None, replies: Replies) -> Survey:
    """request.path: the federation's folder."""
    files, target = [_as_file(site, reply) for site, reply in replies.items()], request.target
    _require_columns(request, files, id_column)
    findings = list(_policy_findings(replies, id_column))
    if id_column:
        label_holder_first({file.site: target in file.columns for file in files}, target)
    else:
        files, naming = align(files, target)
        findings += naming
    columns: Columns = {}
    for file, reply in zip(files, replies.values(), strict=True):
        for (name, own), sent in zip(file.columns.items(), reply["columns"].values(), strict=True):
            columns.setdefault(name, {})[file.site] = own, sent
    targets = {site: own for site, (own, _) in columns[target].items()}
    task, why = (request.task, "") if request.task else guess_task(targets[usual_site(targets)])
    given = [
        Setting(("federation",), str(request.path), "the folder that `fedtab invite` made"),
        Setting(("target",), target),
        Setting(("task",), task, why),
        *(Setting(("drop",), name, is_item=True) for name in request.drop),
    ]
    if id_column:
        given.append(Setting(("id_column",), id_column, "rows are used if all parties have the id"))
        findings += _id_findings(id_column, columns.pop(id_column))
    else:
        given += _client_column(columns, target)
    if task == "classification":
        findings += _class_findings(target, columns[target])
    else:
        findings += _column_findings(target, columns[target], is_target=True)
    features = {n: at for n, at in columns.items() if n not in (target, *request.drop)}
    findings += _feature_findings(features, files, is_vertical=bool(id_column))
    survey = Survey(study_name(request.path), files, given, findings)
    if task == "classification" and len(classes := survey.classes) == 2:
        positive, why = positive_class(classes)
        note = f"chosen {why}; PR-AUC and calibration refer to it"
        return replace(survey, given=[*given, Setting(("positive",), positive, note)])
    return survey


def _client_column(columns: Columns, target: str) -> list[Setting]:
    """The sites' names need a column, and a feature may have the usual name for it."""
    varied = (n for n, at in columns.items() if any(own.distinct > 1 for own, _ in at.values()))
    name, taken = SITE_COLUMN, set(map(name_key, [*varied, target]))
    while name_key(name) in taken:
        name = f"file {name}"
    note = "filled with the sites' names"
    return [Setting(("client_column",), name, note)] * (name != SITE_COLUMN)


def _as_file(site: str, reply: FileSummary) -> File:
    columns = {name: _as_profile(site, name, own) for name, own in reply["columns"].items()}
    kind = reply["format"] if reply["format"] in FORMATS else "text"
    layout = {"format": kind, "header": reply["has_header"]}
    return File(Path(site), reply["rows"], columns, layout, [])


def _as_profile(site: str, name: str, own: ColumnSummary) -> Profile:
    problem = (
        f"{quoted(name)} at {site} has cells that cannot be read as {KINDS[own['kind']]}. "
        "The site's terminal shows them."
    )
    return Profile(
        kind=own["kind"],
        filled=own["filled"],
        distinct=own["distinct"],
        labels=own["labels"],
        examples=list(own["labels"])[:EXAMPLES],
        # The low and the high level stand in for the extremes too.
        quantiles=np.array(own["levels"])[[0, 0, 1, 2, 2]] if own["levels"] else None,
        is_whole=own["is_whole"],
        problem=problem if own["is_unreadable"] else None,
    )


def _require_columns(request: Request, files: list[File], id_column: str | None) -> None:
    columns = {name: own for file in files for name, own in file.columns.items()}
    problem = "" if request.target else "Name the column to predict with --target."
    if id_column and (lacking := [file.site for file in files if id_column not in file.columns]):
        problem = f"--id-column: there is no column {quoted(id_column)} at {some(lacking)}."
    for name, flag in request.named.items():
        if name not in columns:
            hint = suggest(name, columns, most=0).partition("Allowed")[0]
            problem = f"{flag}: there is no column {quoted(name)}. {one_line(hint)}".strip()
    if request.target in (id_column, *request.drop):
        raise FedtabError(f"{quoted(request.target)} is the target, so it can have no other role.")
    if not problem:
        return
    lines = [problem, "The sites offer the columns:"]
    for name, own in list(columns.items())[:MOST_LISTED]:
        holders = [file.site for file in files if name in file.columns]
        line = f"  {quoted(name)}: {own.kind}" + f", such as {names(own.labels)}" * bool(own.labels)
        lines.append(line + f"; only at {some(holders)}" * (len(holders) < len(files)))
    lines += [f"  and {names(list(columns)[MOST_LISTED:], 3)}"] * (len(columns) > MOST_LISTED)
    if columns and not any(file.layout["header"] for file in files):
        last = one_line(list(columns)[-1])
        lines.append(f'No file has a header, so columns are named by position: --target "{last}".')
    raise FedtabError("\n".join(lines))


def _policy_findings(replies: Replies, id_column: str | None) -> Iterator[Finding]:
    """Why a site would refuse the study."""
    for site, own in replies.items():
        if id_column and not own["allows_vertical"]:
            text = "does not allow matching ids. It must add `vertical` to `allow` there."
        elif own["needs_epsilon"]:
            text = "admits only private runs. Use gbdt with `epsilon` and `bounds`, and no other."
        elif own["needs_masks"] and not id_column and len(replies) < FEWEST_TO_MASK:
            text = f"requires masks, which take {FEWEST_TO_MASK} sites or more."
        else:
            continue
        yield Finding(f"The policy of {site} {text}", is_urgent=True)


def _id_findings(name: str, sites: Mapping[str, tuple[Profile, ColumnSummary]]) -> list[Finding]:
    wrong = [site for site, (_, sent) in sites.items() if not sent["names_each_row"]]
    text = f"{quoted(name)} is empty or repeated in some rows at {some(wrong)}. It must name each "
    return [Finding(f"{text}row once.", is_urgent=True)] if wrong else []


def _class_findings(
    name: str, sites: Mapping[str, tuple[Profile, ColumnSummary]]
) -> Iterator[Finding]:
    targets = {site: own for site, (own, _) in sites.items()}
    if not any(own.labels for own in targets.values()):
        raise FedtabError(
            f"{quoted(name)} has no classes that are common enough for a site to name them. "
            "For a quantity, add --task regression."
        )
    found = list(disagreements(name, targets, is_class=True))
    yield from map(_without_drop, found)
    yield from () if found else _grades_beside_two_classes(name, targets)
    if rare := [site for site, (_, sent) in sites.items() if sent["has_rare"]]:
        yield Finding(
            f"{quoted(name)} has a class at {some(rare)} that is too rare to be named. Unless it "
            "is common at another site, the run is refused until it is merged under `values`."
        )
    if alike := [site for site, own in targets.items() if own.distinct == 1]:
        yield Finding(f"All rows are of one class at {some(alike)}, so AUC is undefined there.")


def _grades_beside_two_classes(name: str, sites: Mapping[str, Profile]) -> Iterator[Finding]:
    """As when one site notes a disease as 0 or 1, and the others grade it from 0 to 4."""
    labels = Counter[str]()
    for own in sites.values():
        labels.update(own.labels)
    plain = [s for s, own in sites.items() if set(own.labels) == {"0", "1"} and own.distinct == 2]
    if plain and are_numbers(labels) and unmatched_labels(labels, ("0", "1")):
        meant, _ = translation(labels, sites[plain[0]].labels)
        yield Finding(
            f"{quoted(name)} has only '0' and '1' at {some(plain)}, but {names(sorted(labels))} "
            "elsewhere. If '1' stands for all grades there, take the suggested `values`.",
            [Setting(("values", name, old), meant[old], "", False, True) for old in sorted(meant)],
        )


def _feature_findings(columns: Columns, files: list[File], is_vertical: bool) -> Iterator[Finding]:
    has_group = is_vertical  # where each row has an id of its own
    for name, sites in columns.items():
        roles = {sent["role"] for _, sent in sites.values()}
        is_complete = sum(own.filled for own, _ in sites.values()) == sum(f.rows for f in files)
        if "group" in roles and is_complete and not has_group:
            has_group, why = True, "no id is in both the training and the test set"
            yield Finding(
                f"{quoted(name)} looks like an id that repeats. The study proposes it as "
                f"`group_column`: it is not a feature, and {why}.",
                [Setting(("group_column",), name, why)],
            )
        elif roles != {"feature"}:
            repeats = " It repeats, so one id may be in both training and test."
            yield Finding(
                f"{quoted(name)} looks like an id or free text, so it is under `drop`."
                + repeats * ("group" in roles),
                [Setting(("drop",), name, "looks like an id or free text", is_item=True)],
            )
        elif is_vertical:  # parties may use one name for different things
            for site, own in sites.items():
                yield from _column_findings(name, {site: own})
        else:
            yield from _column_findings(name, sites)


def _column_findings(
    name: str, sites: Mapping[str, tuple[Profile, ColumnSummary]], is_target: bool = False
) -> list[Finding]:
    profiles = {site: own for site, (own, _) in sites.items()}
    if broken := [own for own in profiles.values() if own.problem]:
        return [unreadable(name, own, may_drop=not is_target) for own in broken]
    found = disagreements(name, profiles)
    return list(map(_without_drop, found) if is_target else found)


def _without_drop(finding: Finding) -> Finding:
    return replace(finding, settings=[s for s in finding.settings if s.keys != ("drop",)])

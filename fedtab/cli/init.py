"""`fedtab init`: a study for the user's table, or a shipped file to start from."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from fedtab.errors import FedtabError
from fedtab.files import write_text
from fedtab.layout import LOCAL_STUDY, SHIPPED_SITE, STUDY_TEMPLATE


def start_study(
    table: Path | None, site: bool, federation: bool, given: Mapping[str, Any]
) -> list[str]:
    """Write the file, and return what to print. given: the other options that the user set."""
    if federation:
        table = table or Path("federation")
    elif "id_column" in given:
        raise FedtabError("--id-column is for --federation. For files, set `id_column` in a study.")
    if site and (table or given):
        raise FedtabError("--site takes no table. For a table's sites, use --client-column.")
    if given and not table:
        raise FedtabError("Name the table too: fedtab init FILE --target COLUMN")
    path = Path("site.yaml") if site else LOCAL_STUDY
    _require_free(path)
    if table:
        text, lines = (_study_for_sites if federation else _study_for)(table, dict(given))
        _require_free(path)  # a large table takes a while
    else:
        text = (SHIPPED_SITE if site else STUDY_TEMPLATE).read_text(encoding="utf-8")
        lines = [f"Wrote {path}. Edit it, then: fedtab run{' --profile slurm' if site else ''}"]
    write_text(path, text)
    return lines


def _require_free(path: Path) -> None:
    if os.path.lexists(path):
        raise FedtabError(f"{path} exists already. Move it away to get a new one.")


def _study_for(table: Path, options: dict[str, Any]) -> tuple[str, list[str]]:
    # These load pandas, which the shipped files don't need.
    from fedtab.settings.datasets import FileSettings
    from fedtab.study.reading import checked
    from fedtab.survey.proposal import propose, study_text
    from fedtab.survey.reading import Request
    from fedtab.survey.summary import summary
    from fedtab.survey.survey import survey_table

    if not table.exists():
        raise FedtabError(f"There is no file or folder '{table}'.")
    request = Request(
        path=table,
        target=options.pop("target", ""),
        client_column=options.pop("client_column", None),
        drop=tuple(options.pop("drop", ())),
        task=options.pop("task", None),
        reading=checked(FileSettings, options).model_dump(exclude_unset=True),
    )
    proposal = propose(survey_table(request))
    return study_text(proposal), summary(proposal, str(LOCAL_STUDY))


def _study_for_sites(folder: Path, options: dict[str, Any]) -> tuple[str, list[str]]:
    from fedtab.survey.federation import ask_sites, survey_sites
    from fedtab.survey.proposal import propose, study_text
    from fedtab.survey.reading import Request
    from fedtab.survey.summary import summary

    target, drop = options.pop("target", ""), tuple(options.pop("drop", ()))
    request = Request(folder, target, None, drop, options.pop("task", None), reading={})
    id_column = options.pop("id_column", None)
    if folder.is_file():
        raise FedtabError("--federation takes no table. Each site names its own: fedtab join")
    if options:
        flag = f"--{next(iter(options)).replace('_', '-')}"
        raise FedtabError(
            f"{flag} does not go with --federation. Each site is one client, and tells "
            "`fedtab join` how to read its file."
        )
    proposal = propose(survey_sites(request, id_column, ask_sites(folder, id_column)))
    return study_text(proposal), summary(proposal, str(LOCAL_STUDY))

"""`fedtab join`: serving a site's file to a coordinator."""

import time
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import click

from fedtab.errors import FedtabError, suggest
from fedtab.ingest.names import name_key
from fedtab.jobs.locks import hold
from fedtab.sites.invitations import read_invitation
from fedtab.sites.site.holdings import OwnFile
from fedtab.sites.site.policy import AUDIT, POLICY, Ledger, Policy, write_default_policy
from fedtab.sites.site.session import Host
from fedtab.sites.transport import attend
from fedtab.study.reading import checked, read_yaml
from fedtab.survey.aggregates import survey_at_site


def join_federation(
    invitation_file: Path,
    table: Path,
    reading: Mapping[str, Any],
    folder: Path | None,
    allow: Sequence[str],
    algorithms: Sequence[Path],
    new_rows: Path | None,
    threads: int,
) -> None:
    invitation = read_invitation(invitation_file)
    invitation.require_current()
    own = OwnFile(invitation.name, table, reading)
    columns, _ = own.layout()
    folder = folder or Path(invitation.name)
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if hold(folder / ".lock") is None:
        raise FedtabError(
            f"Another `fedtab join` is already serving as {invitation.name}, in {folder}."
        )
    if not (path := folder / POLICY).exists():
        write_default_policy(path, allow)

    def read_policy() -> Policy:
        try:
            return checked(Policy, read_yaml(path))
        except FedtabError as error:
            raise FedtabError(f"In the site's {POLICY}: {error}") from error

    policy = read_policy()
    if lacking := [kind for kind in allow if kind not in policy.allow]:
        raise FedtabError(
            f"--allow only fills a new policy. Add '{lacking[0]}' to `allow` in {path}."
        )
    for name in () if policy.columns == "all" else policy.columns:
        if name_key(name) not in map(name_key, columns):
            raise FedtabError(f"{path}: `columns` names '{name}'. {suggest(name, columns)}")
    offered = [name for name in columns if name not in own.hidden_columns(policy)]
    shown = ", ".join(offered[:30]) + (f" and {len(offered) - 30:,} more" * (len(offered) > 30))
    click.echo(f"{invitation.name} offers these columns of {table}: {shown}")
    click.echo(f"Its rules are in {path}, and every request is listed in {folder / AUDIT}.")
    if spent := Ledger(folder).spent():
        click.echo(f"Private runs have spent an epsilon of {spent:g} so far.")
    click.echo("Press Ctrl-C to stop.")
    new = OwnFile(invitation.name, new_rows, reading) if new_rows else None
    survey = partial(survey_at_site, say=_say)
    host = Host(invitation, own, folder, read_policy, _say, survey, algorithms, new, threads)
    attend(invitation, host.serve, _say)


def _say(line: str) -> None:
    click.echo(f"{time.strftime('%H:%M:%S')} {line}")

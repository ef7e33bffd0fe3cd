"""The coordinator's commands for real sites."""

from pathlib import Path

import click

folder_option = click.option(
    "--folder",
    type=click.Path(file_okay=False, path_type=Path),
    default="federation",
    show_default=True,
    help="Where the federation's keys and invitations are kept.",
)
_JOIN_SECONDS = 3  # in which every waiting site finds a hub that has just started


@click.command()
@click.argument("names", nargs=-1, metavar="NAME...")
@click.option("--address", metavar="HOST:PORT", help="Where the sites reach this machine.")
@click.option("--listen", metavar="HOST:PORT", help="What the hub binds, if that differs.")
@click.option(
    "--wait-minutes", type=float, metavar="N", help="How long a job waits for a site; at first 30."
)
@folder_option
def invite(
    names: tuple[str, ...],
    address: str | None,
    listen: str | None,
    wait_minutes: float | None,
    folder: Path,
) -> None:
    """Write an invitation for each site.

    The first call needs --address. Later calls add sites, or change a setting.
    """
    from fedtab.sites import invitations
    from fedtab.sites.roster import read_roster

    if not names and (address, listen, wait_minutes) == (None, None, None):
        raise click.UsageError("Name the sites to invite.")
    paths = invitations.invite(folder, names, address, listen, wait_minutes)
    roster = read_roster(folder)
    click.echo(
        f"Sites dial {roster.address}, and the hub listens on {roster.listen}. "
        f"A job waits {roster.wait_minutes:g} minutes for a missing site."
    )
    if paths:
        click.echo("Send each site its file by a safe route, since it holds the site's key:")
        click.echo("\n".join(f"  {path}" for path in paths))
        click.echo(f"A site then runs, for example: fedtab join {paths[0].name} TABLE")


@click.command()
@click.option("--revoke", metavar="NAME", help="Shut this site out at once.")
@folder_option
def sites(revoke: str | None, folder: Path) -> None:
    """Show which sites are invited and connected."""
    from fedtab.sites import invitations
    from fedtab.sites.roster import read_roster

    if revoke is not None:
        invitations.revoke(folder, revoke)
        click.echo(f"The invitation of {revoke} is revoked.")
        return
    from fedtab.sites.transport import connected

    roster, present = read_roster(folder), connected(folder, _JOIN_SECONDS)
    click.echo(f"Sites dial {roster.address}. Connected: {len(present)}.")
    width = max(map(len, roster.sites), default=0)
    for name, entry in roster.sites.items():
        if entry.revoked:
            state = "revoked"
        elif entry.has_expired:
            state = f"expired on {entry.expires:%Y-%m-%d}"
        else:
            link = "connected" if name in present else "not connected"
            state = f"{link:<13}  invited until {entry.expires:%Y-%m-%d}"
        click.echo(f"  {name:<{width}}  {state}")


@click.command()
@folder_option
def hub(folder: Path) -> None:
    """Run the hub until Ctrl-C. Other commands start one by themselves if none runs."""
    from fedtab.sites.hub_process import run_hub

    run_hub(folder, click.echo)


@click.command("try-sites")
@click.argument("folder", default="try-sites", type=click.Path(file_okay=False, path_type=Path))
def try_sites(folder: Path) -> None:
    """Try real sites on this machine, with data that comes with fedtab.

    Three sites and a coordinator get a folder each under FOLDER, by default try-sites.
    """
    from fedtab.cli.tryout import try_sites

    try_sites(folder)

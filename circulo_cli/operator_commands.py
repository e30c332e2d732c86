"""The operators' commands and their flags. As in `main.py`, each imports its code late."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from circulo_cli.flags import Json, command
from circulo_core.errors import UsageError
from circulo_core.runtime.settings import ClientSettings

commands = typer.Typer()
_USUAL_SAMPLE = 1_000


def _percent(help: str) -> Any:
    return Option(min=0, max=100, metavar="PERCENT", help=help)


def _figure(help: str, least: float = 1) -> Any:
    return Option(min=least, max=10**12, metavar="N", help=help)


@command(commands, "status", "status --target feeds.example:50051 --json")
def status(settings: ClientSettings, json: Json = False) -> None:
    """Show the health of services, stores, fan-out and feed pages. Exits with 1 on any fault."""
    from circulo_cli.commands.status import show_status

    raise typer.Exit(0 if show_status(settings, json) else 1)


@command(commands, "explain ada p1")
def explain(
    settings: ClientSettings,
    user: Annotated[str, Argument(help="Id of the user whose home feed to look in.")],
    post: Annotated[str, Argument(help="Id of the post to explain.")],
    json: Json = False,
) -> None:
    """Say why a post is or isn't in a user's home feed."""
    from circulo_cli.commands.explain import explain

    explain(settings, user, post, json)


@command(
    commands,
    "policy",
    "policy --push-threshold 10000",
    "policy --model model.json",
    "policy --variant trained=10,model=model.json",
)
def policy(
    settings: ClientSettings,
    push_threshold: Annotated[
        int | None,
        _figure("Push sources with fewer readers than this, and pull the rest. 0 pulls all.", 0),
    ] = None,
    adaptive: Annotated[
        bool | None,
        Option(
            "--adaptive/--no-adaptive",
            help="Count only recent readers for --push-threshold, and pull very busy sources.",
        ),
    ] = None,
    paused: Annotated[
        bool | None, Option("--paused/--no-paused", help="Pause or resume fan-out.")
    ] = None,
    materialized_percent: Annotated[
        float | None, _percent("Percent of users served from stored feeds. The others pull.")
    ] = None,
    shadow_percent: Annotated[
        float | None, _percent("Percent of stored-feed pages to recheck by pulling. 0 is off.")
    ] = None,
    model: Annotated[
        str | None,
        Option(metavar="FILE", help="Rank with this model file, or with `default` or `formula`."),
    ] = None,
    variant: Annotated[
        list[str] | None,
        Option(
            metavar="NAME=PERCENT[,…]",
            help="Replace the ranking variants, as in new=10,model=FILE. Repeat for each.",
        ),
    ] = None,
    no_variants: Annotated[bool, Option("--no-variants", help="Remove all variants.")] = False,
    json: Json = False,
) -> None:
    """Show or change how feeds are delivered and ranked, never which posts they hold."""
    from circulo_cli.commands.policy import parse_variants, read_model, show_policy

    if variant and no_variants:
        raise UsageError("give --variant or --no-variants, not both")
    given = {
        "push_threshold": push_threshold,
        "adaptive": adaptive,
        "paused": paused,
        "materialized_percent": materialized_percent,
        "shadow_percent": shadow_percent,
        "model": None if model is None else read_model(model),
        "variants": parse_variants(variant or ()) if variant or no_variants else None,
    }
    show_policy(settings, {name: value for name, value in given.items() if value is not None}, json)


@command(commands, "verify", "verify ada bob", "verify --against old-feeds.csv --without-own")
def verify(
    settings: ClientSettings,
    users: Annotated[
        list[str] | None,
        Argument(metavar="[USER]...", help="Ids of users to check. Default: a sample."),
    ] = None,
    sample: Annotated[
        int | None,
        _figure(f"Random feeds to check. Default: {_USUAL_SAMPLE:,}, or all of --against."),
    ] = None,
    all_users: Annotated[
        bool, Option("--all", help="Check all users, expecting empty feeds if not in --against.")
    ] = False,
    depth: Annotated[
        int,
        Option(min=0, help="Posts to compare per feed. 0 is 1,000, or the longest --against feed."),
    ] = 0,
    against: Annotated[
        Path | None,
        Option(metavar="FILE", help="Compare with another system's viewer_id, post_id, rank rows."),
    ] = None,
    until: Annotated[
        str, Option(metavar="TIME", help="Ignore posts after TIME, which --against lacks.")
    ] = "",
    encoding: Annotated[
        str, Option(metavar="NAME", help="Text encoding of the --against file, such as utf-16.")
    ] = "utf-8",
    without_own: Annotated[
        bool, Option("--without-own", help="Ignore viewers' own posts, which --against lacks.")
    ] = False,
    json: Json = False,
) -> None:
    """Compare stored feeds with a plain pull, or feeds with a file. Exits with 1 if any differ."""
    import random

    from circulo_cli.commands import verify

    if users and all_users:
        raise UsageError("name users or give --all, not both")
    if against:
        expected = verify.read_feeds(against, encoding)
        if all_users:
            users = list({**expected, **dict.fromkeys(verify.chosen_users(settings, None))})
        users = users or random.sample(list(expected), min(sample or len(expected), len(expected)))
        report = verify.against_file(settings, expected, users, depth, until, without_own)
        report.print(json, "`circulo explain USER POST` says why.")
    elif until or without_own:
        raise UsageError("--until and --without-own describe the file of --against")
    else:
        size = None if all_users else sample or _USUAL_SAMPLE
        report = verify.against_pulling(settings, users or (), size, depth)
        report.print(json, "ResetFeeds mends that.")
    raise typer.Exit(1 if report.differing or (users and report.unknown_users) else 0)


@command(commands, "plan", "plan --users 1000000")
def plan(
    settings: ClientSettings,
    users: Annotated[
        int | None, _figure("Plan for this many accounts instead of asking a server.", 10)
    ] = None,
    readers: Annotated[
        int | None, _figure("With --users: users who read in three days. Default: a third of all.")
    ] = None,
    posts_a_day: Annotated[
        int | None, _figure("With --users: total posts a day. Default: one for each reader.")
    ] = None,
    median_audience: Annotated[
        int | None, _figure("With --users: median followers. Default: 84 or the largest if less.")
    ] = None,
    largest_audience: Annotated[
        int | None, _figure("With --users: most followers. Default: a tenth of the users.")
    ] = None,
    opens_a_day: Annotated[
        float | None, _figure("Feed reads a day per reader. Default: as measured, or 10.", 0.01)
    ] = None,
    scylla: Annotated[
        bool, Option("--scylla", help="Plan for feeds in ScyllaDB, where writes cost more.")
    ] = False,
    json: Json = False,
) -> None:
    """Chart audience sizes, and recommend a push threshold."""
    from circulo_cli.commands.plan import observed, show_plan
    from circulo_cli.commands.planning import USUAL_OPENS_A_DAY, assumed

    if users:
        readers = readers or users // 3
        largest = largest_audience or max(users // 10, median_audience or 0)
        median = median_audience or min(84, largest)
        if not (median <= largest <= users and readers <= users):
            raise UsageError(
                f"the median audience ({median:,}) can't exceed the largest ({largest:,}), and "
                f"neither that nor the readers ({readers:,}) can exceed the users ({users:,})"
            )
        opens = opens_a_day or USUAL_OPENS_A_DAY
        network = assumed(users, readers, posts_a_day or readers, median, largest, opens)
        show_plan(network, "From assumed figures.", scylla, json)
    elif readers or posts_a_day or median_audience or largest_audience:
        raise UsageError("assumed figures need --users")
    else:
        show_plan(*observed(settings, opens_a_day), scylla, json)


@command(commands, "export backup", "export for-ada --user ada")
def export(
    settings: ClientSettings,
    folder: Annotated[Path, Argument(metavar="DIR", help="New or empty folder to write to.")],
    user: Annotated[str | None, Option(metavar="ID", help="Export only this user.")] = None,
    json: Json = False,
) -> None:
    """Write all data as JSON Lines for `circulo import`. The audit trail records the export."""
    from circulo_cli.commands.export import export

    if user == "":
        raise UsageError("--user is empty; leave it out to export everyone")
    export(settings, folder, user or "", json)


@command(commands, "events", "events --kinds post_created,post_deleted --with-resources")
def events(
    settings: ClientSettings,
    resume_token: Annotated[
        str,
        Option(metavar="TOKEN", help="A printed token, or the text of an export's. Default: now."),
    ] = "",
    kinds: Annotated[
        list[str] | None, Option(metavar="KIND,…", help="Kinds of event to print. Default: all.")
    ] = None,
    with_resources: Annotated[
        bool, Option("--with-resources", help="Add each changed thing as it is now. For admins.")
    ] = False,
) -> None:
    """Print every change as a line of JSON, until interrupted."""
    from circulo_cli.commands.events import print_events

    print_events(settings, resume_token, kinds or (), with_resources)

"""The commands and their flags. Each command imports its code late, so that `--help` is quick."""

import gc
import io
import os
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from circulo.targets import DEFAULT_ADDRESS, SERVICES, BadTarget
from circulo_cli import operator_commands, ranking_commands
from circulo_cli.flags import DateOrderFlag, Encoding, Json, Timezone, as_examples, command
from circulo_cli.importing.options import Format, ImportOptions, KindName
from circulo_cli.terminal import warn
from circulo_cli.variables import check_variables
from circulo_core.errors import UsageError
from circulo_core.runtime.settings import ClientSettings, Settings, SigningSettings, StoreSettings

app = typer.Typer(
    help="A self-hosted social feed backend. Every flag is also a CIRCULO_* variable.",
    epilog=as_examples("demo", "serve --data-dir circulo-data", "import --help"),
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Services = Annotated[
    list[str] | None,
    Argument(metavar="[SERVICE]...", help=f"Any of {', '.join(SERVICES)}. By default, all."),
]


class Scope(StrEnum):
    user = "user"
    service = "service"
    admin = "admin"
    mesh = "mesh"


class Order(StrEnum):
    ranked = "ranked"
    chronological = "chronological"


@app.callback(invoke_without_command=True)
def begin(
    context: typer.Context,
    version: Annotated[bool, Option("--version", help="Print the version.")] = False,
) -> None:
    if context.invoked_subcommand:
        check_variables(context.command)
    elif version:
        from importlib import metadata

        print(metadata.version("circulo"))
    else:
        print(context.get_help())


@command(
    app,
    "serve --data-dir circulo-data",
    "serve feed --graph-target graph:50051 --post-target post:50051",
)
def serve(settings: Settings, services: Services = None) -> None:
    """Run all services, or the named services, in one process."""
    import uvloop

    from circulo_cli.commands.serve import serve

    uvloop.run(serve(settings, services or ()))


@command(app, "migrate --database-url postgresql://circulo@127.0.0.1/circulo")
def migrate(settings: StoreSettings, services: Services = None) -> None:
    """Create or upgrade the tables of all services, or of the named services."""
    import asyncio
    import logging

    from circulo_cli.commands.migrate import migrate

    # Logs would only repeat the one-line error that ends the command.
    logging.disable()
    print(*asyncio.run(migrate(settings, services or ())), sep="\n")


@command(app, "demo", "demo --exit")
def demo(
    listen: Annotated[
        str,
        Option(metavar="HOST:PORT", help="Address to serve on. --exit takes a free port instead."),
    ] = DEFAULT_ADDRESS,
    http_listen: Annotated[
        str,
        Option(
            metavar="HOST:PORT",
            help="Address of HTTP and the console. Default: port 50080, or with --listen any.",
        ),
    ] = "",
    exit: Annotated[bool, Option("--exit", help="Print the examples, then exit.")] = False,
) -> None:
    """Serve a generated network from a temporary folder, and show how to call it."""
    import asyncio

    from circulo_cli.commands.demo import run_demo

    listen = "127.0.0.1:0" if exit else listen
    usual = "127.0.0.1:50080" if listen == DEFAULT_ADDRESS else "127.0.0.1:0"
    asyncio.run(run_demo(listen, usual if exit else http_listen or usual, exit))


@command(app, "feed ada", "feed ada --order chronological --json")
def feed(
    settings: ClientSettings,
    user: Annotated[str, Argument(help="Id of the user whose home feed to print.")],
    order: Annotated[Order, Option(case_sensitive=False, help="Order of posts.")] = Order.ranked,
    page_size: Annotated[int, Option(min=1, max=100, help="Number of posts to print.")] = 20,
    page_token: Annotated[str, Option(help="The next_page_token that --json printed.")] = "",
    json: Json = False,
) -> None:
    """Print a page of a user's home feed."""
    from circulo.feed.v1.feed_pb2 import FeedOrder, GetHomeFeedRequest
    from circulo_cli.commands.feed import show_feed

    request = GetHomeFeedRequest(
        viewer_id=user,
        order=FeedOrder.Value(f"FEED_ORDER_{order.upper()}"),
        page_size=page_size,
        page_token=page_token,
    )
    show_feed(settings, request, json)


@command(
    app,
    "token --scope service --jwt-secret-file secret.txt",
    "token --scope user --sub ada --seconds 600",
)
def token(
    settings: SigningSettings,
    scope: Annotated[Scope, Option(case_sensitive=False, help="What the token may do.")],
    sub: Annotated[
        str, Option(metavar="ID", help="The token's user, or else a name for the audit trail.")
    ] = "",
    seconds: Annotated[int, Option(min=1, max=10**9, help="Lifetime, in seconds.")] = 3_600,
) -> None:
    """Print a token that is signed with --jwt-secret."""
    from circulo_core.api.auth.signing import sign

    if not settings.jwt_secret:
        raise UsageError("pass the servers' --jwt-secret, or set CIRCULO_JWT_SECRET")
    if scope is Scope.user and not sub:
        raise UsageError("a token with the scope `user` needs --sub, the user's id")
    print(sign(settings, scope, sub, seconds))


@command(
    app,
    "import follows follows.csv",
    "import posts posts.csv --dry-run --map user_id=author_id --date-order dmy",
    "import all exported-folder",
)
def import_file(
    settings: ClientSettings,
    kind: Annotated[KindName, Argument(case_sensitive=False, help="What the file's rows are.")],
    file: Annotated[
        Path,
        Argument(
            help="CSV, TSV, JSON Lines, Parquet or edge list; - is stdin. For `all`, a folder."
        ),
    ],
    dry_run: Annotated[
        bool, Option("--dry-run", help="Check the file and show how it is read; call no server.")
    ] = False,
    skip_bad_rows: Annotated[
        bool, Option("--skip-bad-rows", help="Report malformed rows, and import the others.")
    ] = False,
    date_order: DateOrderFlag = None,
    timezone: Timezone = "UTC",
    encoding: Encoding = "utf-8",
    map: Annotated[
        list[str] | None,
        Option(
            metavar="FROM=TO,…",
            help="Read the file's column FROM as TO. bio=custom.bio puts bio into `custom`.",
        ),
    ] = None,
    ignore: Annotated[
        list[str] | None, Option(metavar="NAME,…", help="Columns of the file to leave out.")
    ] = None,
    no_header: Annotated[
        bool, Option("--no-header", help="The first row is data. Columns are named 1, 2 and so on.")
    ] = False,
    format: Annotated[
        Format | None,
        Option(
            case_sensitive=False, help="`copy` reads the text COPY of `postgresql`, and `mysql` -B."
        ),
    ] = None,
    json: Json = False,
) -> None:
    """Load a file into a running server. It never overwrites, so it is safe to run again."""
    from circulo_cli.commands.imports import import_path

    file = Path("/dev/stdin") if file == Path("-") else file
    options = ImportOptions(
        dry_run,
        skip_bad_rows,
        date_order,
        timezone,
        encoding,
        map or (),
        ignore or (),
        no_header,
        format,
    )
    raise typer.Exit(0 if import_path(kind, file, options, settings, json) else 1)


app.add_typer(operator_commands.commands)
app.add_typer(ranking_commands.commands)


def main() -> None:
    # gRPC's own log would repeat, at length, what we say in one line.
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    # By default the collector runs every 700 objects, which is several times a batch.
    gc.set_threshold(50_000)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        sys.exit(app(prog_name="circulo", standalone_mode=False))
    except (UsageError, BadTarget) as error:
        warn(f"circulo: {error}")
        sys.exit(1)
    except UnicodeEncodeError:
        warn("circulo: an argument or variable isn't UTF-8; check the terminal's encoding")
        sys.exit(1)
    except typer.TyperException as error:
        path = getattr(getattr(error, "ctx", None), "command_path", "circulo")
        cause = " ".join(error.format_message().replace("Value error, ", "").split()).rstrip(".")
        is_flag_first = path == "circulo" and cause.startswith("No such option")
        warn(
            f"circulo: {cause}; {'flags go after the command; ' * is_flag_first}see `{path} --help`"
        )
        sys.exit(2)

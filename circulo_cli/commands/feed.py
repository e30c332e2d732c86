import json
import time

from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from circulo.feed.v1 import feed_pb2 as pb
from circulo.post.v1.post_pb2 import MediaKind, Post
from circulo_cli.client import connect
from circulo_cli.output import plain
from circulo_cli.terminal import one_line, printable
from circulo_core.runtime.clock import DAY, HOUR, MINUTE
from circulo_core.runtime.settings import ClientSettings


def show_feed(
    settings: ClientSettings, request: pb.GetHomeFeedRequest, as_json: bool = False
) -> None:
    with connect(settings) as client:
        page: pb.GetHomeFeedResponse = client.call(request)
    if as_json:
        print(json.dumps(plain(page), indent=2))
        return
    console = Console(highlight=False)
    order = pb.FeedOrder.Name(page.order).removeprefix("FEED_ORDER_").lower()
    console.print(Text(f"Home feed of {one_line(request.viewer_id)}, {order}", "bold"))
    for degradation in page.degradations:
        part = pb.Degradation.Name(degradation).removeprefix("DEGRADATION_")
        console.print(Text(f"Degraded: served without {part.lower().replace('_', ' ')}", "yellow"))
    for item in page.items:
        console.print()
        console.print(_heading(item))
        for line in _body(item.post):
            console.print(Padding(line, (0, 0, 0, 2), expand=False))
    if not page.items:
        console.print("\nNo posts.")


def _heading(item: pb.FeedItem) -> Text:
    author, community = item.author, item.community
    heading = Text.assemble((one_line(author.display_name or author.user_id), "bold"))
    if author.display_name:
        heading.append(f" @{one_line(author.user_id)}", "dim")
    if item.HasField("community"):
        heading.append(f" in {one_line(community.display_name or community.community_id)}", "cyan")
    counts = {"reaction": item.reaction_count, "comment": item.comment_count}
    details = [f"{count:,} {noun}{'s' * (count > 1)}" for noun, count in counts.items() if count]
    for detail in (_age(item.post), *details, one_line(item.post.post_id)):
        heading.append(f" · {detail}", "dim")
    return heading


def _body(post: Post) -> list[Text]:
    lines = [Text(printable(post.text))] if post.text else []
    for media in post.media:
        kind = MediaKind.Name(media.kind).removeprefix("MEDIA_KIND_").lower()
        lines.append(Text(one_line(f"[{kind}] {media.url}"), "dim"))
    if post.tags:
        lines.append(Text(one_line(" ".join("#" + tag for tag in post.tags)), "dim"))
    return lines or [Text("(custom data only; --json shows it)", "dim")]


def _age(post: Post) -> str:
    seconds = time.time() - post.create_time.seconds
    if seconds >= 7 * DAY:
        return f"{post.create_time.ToDatetime():%Y-%m-%d %H:%M} UTC"
    for unit, name in ((DAY, "d"), (HOUR, "h"), (MINUTE, "min")):
        if seconds >= unit:
            return f"{seconds // unit:.0f} {name} ago"
    return "just now"

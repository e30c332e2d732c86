import asyncio
import gc
import inspect
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from threading import Event, Timer

import grpc
import pytest

from circulo import client as api
from circulo.client import AsyncClient, Client, Comment, FeedOrder, Post, Reason
from circulo.client.methods import Paged, Stream, Unary
from circulo.client.rpcs import Rpcs
from circulo.contract import RPCS
from circulo_core.clients.graph_facts import GraphFacts
from circulo_core.errors import Unavailable
from dev.daemon import free_port
from interaction_svc.comments import Comments
from post_svc.posts import Posts
from tests.client import wait_for
from tests.loop import run
from tests.rankers import ranker
from tests.tokens import SECRET, token

CHRONOLOGICAL = FeedOrder.FEED_ORDER_CHRONOLOGICAL


@pytest.fixture
def engine():
    return "sqlite"


class Awaited:
    """Lets one test drive either client."""

    def __init__(self, inner):
        self._inner = inner

    def __getattr__(self, name):
        return Awaited(getattr(self._inner, name))

    def __call__(self, *arguments, **fields):
        result = self._inner(*arguments, **fields)
        if hasattr(result, "__anext__"):
            return iter(lambda: run(anext(result, None)), None)
        return run(result) if inspect.isawaitable(result) else Awaited(result)


@pytest.fixture(params=["blocking", "asyncio"])
def connect(request):
    made = []

    def make(*arguments, **options):
        options = {"timeout": 60} | options
        kind = Client if request.param == "blocking" else Awaited(AsyncClient)
        made.append(kind(*arguments, **options))
        return made[-1]

    yield make
    for client in made:
        client.close()


def test_every_rpc_is_a_method_of_its_kind_and_types():
    methods = {name: each for name, each in vars(Rpcs).items() if not name.startswith("_")}
    assert len(methods) == len(RPCS)
    for name, rpc in RPCS.items():
        method = methods[re.sub("(?<=.)(?=[A-Z])", "_", name).lower()]
        is_paged = "page_token" in rpc.input_type.fields_by_name
        assert type(method) is (Stream if rpc.server_streaming else Paged if is_paged else Unary)
        assert method.request.DESCRIPTOR is rpc.input_type
        assert method.response.DESCRIPTOR is rpc.output_type
        if is_paged:
            assert method.item.DESCRIPTOR is rpc.output_type.fields_by_number[1].message_type


def test_importing_it_imports_no_server():
    script = "import sys, circulo.client, circulo.testing; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "circulo.client" in modules
    assert not [m for m in modules if re.match(r"circulo_|\w+_svc|sqlalchemy|asyncpg|redis", m)]


def test_a_list_is_read_by_the_page_or_to_its_end(net, connect):
    posts = net.posts("a", "p", 5)
    feed, query = connect(net.address).get_home_feed, {"viewer_id": "a", "order": CHRONOLOGICAL}
    assert [item.post.post_id for item in feed.items(page_size=2, **query)] == posts
    assert [len(page.items) for page in feed.pages(page_size=2, **query)] == [2, 2, 1]
    token = feed(page_size=4, **query).next_page_token
    assert [item.post.post_id for item in feed.items(page_token=token, **query)] == posts[4:]


def test_a_create_whose_answer_is_lost_happens_once(net, connect, monkeypatch):
    def losing_two_answers(create):
        tries = []

        async def lossy(*arguments):
            tries.append(await create(*arguments))
            if len(tries) <= 2:
                raise Unavailable("the answer")
            return tries[-1]

        return lossy

    for kind in (Posts, Comments):
        monkeypatch.setattr(kind, "create", losing_two_answers(kind.create))
    client, draft = connect(net.address), Post(text="once")
    post_id = client.create_post(actor_id="a", post=draft).post.post_id
    client.create_comment(actor_id="b", comment=Comment(post_id=post_id, text="once"))
    assert (net.home("a"), len(net.thread("a", post_id)), draft.post_id) == ([post_id], 1, "")


def test_a_create_that_gave_up_can_be_sent_again(net, connect):
    client = connect(net.address, retries=1)
    with net.without_tables("post", "post_ids"), pytest.raises(api.Unavailable) as caught:
        client.create_post(actor_id="a", post=Post(text="later"))
    assert caught.value.reason == Reason.DEPENDENCY_UNAVAILABLE
    for _ in range(2):
        client.call(caught.value.request)
    assert net.home("a") == [caught.value.request.post.post_id]


def test_refusals_carry_their_reason(net, connect):
    client = connect(net.address)
    net.Block(actor_id="a", user_id="v")
    with pytest.raises(api.PermissionDenied) as caught:
        client.follow(actor_id="v", user_id="a")
    assert (caught.value.reason, caught.value.code) == (
        "BLOCKED",
        grpc.StatusCode.PERMISSION_DENIED,
    )
    with pytest.raises(api.InvalidArgument, match="is required") as caught:
        client.create_post(actor_id="a", post=Post())
    assert caught.value.field == "post.text"
    with pytest.raises(api.NotFound, match="viewer 'nobody'"):
        next(client.watch_home_feed(viewer_id="nobody"))
    with pytest.raises(TypeError, match="user_id must be a str, not int"):
        client.follow(actor_id="v", user_id=7)
    with pytest.raises(ValueError, match="takes the keywords user, update_mask"):
        client.update_user(actor_id="v")
    with pytest.raises(TypeError, match="user_ids must be a list"):
        client.batch_get_users(viewer_id="v", user_ids="ab")


def test_every_reason_has_a_class_of_its_code():
    classes = {kind.__name__ for kind in api.CirculoError.__subclasses__()}
    assert {r.code.title().replace("_", "") for r in Reason} - classes == {"Internal"}


def test_a_wrong_address_is_named(connect):
    address = f"127.0.0.1:{free_port()}"
    with pytest.raises(api.Unavailable, match=f"no server answers at {address}"):
        connect(address, retries=1).get_policy()
    with pytest.raises(ValueError, match="HOST:PORT"):
        connect(f"http://{address}")
    with pytest.raises(ValueError, match="no service 'feeds'"):
        connect(targets={"feeds": address})


def test_each_service_has_its_target_and_each_call_its_deadline(net, connect):
    released = Event()
    with ranker(lambda *_: released.wait(60) and b"") as address:
        client = connect(net.address, targets={"ranking": address})
        with pytest.raises(api.DeadlineExceeded, match=address):
            client.with_options(timeout=0.05).rank()
        released.set()
        assert client.get_policy().policy.push_threshold == 15_000
        with pytest.raises(api.CirculoError, match="doesn't run the feed service"):
            connect(address).get_home_feed(viewer_id="a")


def test_a_view_has_its_own_token_and_a_long_rate_limit_is_not_waited_out(serve, connect):
    net = serve(jwt_secret=SECRET, user_reads_per_minute=1)
    client = connect(net.address, token=lambda: token("service"))
    client.create_user(user=api.User(user_id="a"))
    as_user = client.with_options(token=token("user", "a"), timeout=20)
    as_user.get_user(viewer_id="a", user_id="a")
    with pytest.raises(api.ResourceExhausted) as caught:
        as_user.get_user(viewer_id="a", user_id="a")
    assert 20 < caught.value.retry_after <= 60.01
    assert client.get_user(viewer_id="a", user_id="a").user.user_id == "a"
    with pytest.raises(api.Unauthenticated):
        client.with_options(token="").get_user(viewer_id="a", user_id="a")


def test_streams_resume_after_a_restart_with_no_gap_and_no_repeat(serve, connect):
    net = serve(listen=f"127.0.0.1:{free_port()}", run_jobs=True)
    net.users("a", "b")
    client = connect(net.address, retries=0)
    home, inbox = client.watch_home_feed(viewer_id="a"), client.watch_notifications(viewer_id="a")
    assert (len(next(home).items), len(next(inbox).notifications)) == (0, 0)

    def heard(post_id):
        net.post("a", post_id)
        net.comment("b", post_id, post_id)
        items = next(message.items for message in home if message.items)
        rows = next(message.notifications for message in inbox if message.notifications)
        return [item.post.post_id for item in items] + [row.post.post_id for row in rows]

    assert heard("before") == ["before"] * 2
    net.restart()
    assert heard("after") == ["after"] * 2


def test_a_stream_outlasts_an_outage_and_its_token(serve, connect):
    net = serve(listen=f"127.0.0.1:{free_port()}", run_jobs=True, jwt_secret=SECRET)
    net.token = token("service")
    net.users("a")
    given = []

    def renewed():
        given.append(token("user", "a", exp=net.now() + (3 if len(given) == 0 else 3600)))
        return given[-1]

    home = connect(net.address, token=renewed, retries=0).watch_home_feed(viewer_id="a")
    next(home)
    with ThreadPoolExecutor(1) as pool:
        items = pool.submit(next, (message.items for message in home if message.items))
        wait_for(lambda: len(given) >= 2)
        net.close()
        wait_for(lambda: len(given) >= 5)
        net.start()
        net.post("a", "p")
        assert items.result(60)[0].post.post_id == "p"


def test_closing_the_client_ends_its_streams(net, connect):
    client = connect(net.address)
    home = client.watch_home_feed(viewer_id="a")
    client.with_options(timeout=1).close()
    next(home)
    Timer(0.05, client.close).start()
    assert list(home) == []
    with pytest.raises(ValueError, match="closed"):
        client.get_policy()


def test_a_watch_that_never_begins_times_out_and_a_call_ends_with_its_client(
    net, connect, monkeypatch
):
    began = Event()

    async def never(*_):
        began.set()
        await asyncio.Event().wait()

    monkeypatch.setattr(GraphFacts, "about", never)
    client = connect(net.address)
    with pytest.raises(api.DeadlineExceeded, match="didn't answer in time"):
        next(client.with_options(timeout=0.1).watch_notifications(viewer_id="a"))
    began.clear()
    with ThreadPoolExecutor(1) as pool:
        call = pool.submit(client.get_unread_count, viewer_id="a")
        assert began.wait(60)
        client.close()
        assert isinstance(call.exception(60), ValueError | api.CirculoError)


def test_a_stream_ends_with_a_token_that_cannot_be_renewed(serve, connect):
    net = serve(jwt_secret=SECRET)
    net.token = token("service")
    net.users("a")
    client = connect(net.address, token=token("user", "a", exp=net.now() + 2))
    with pytest.raises(api.Unauthenticated, match="expired"):
        list(client.watch_home_feed(viewer_id="a"))


@pytest.mark.parametrize("is_closed", [True, False])
def test_a_stream_outlasts_a_heartbeat_and_ends_once_closed_or_dropped(serve, is_closed):
    net = serve(max_streams=1, run_jobs=True)
    net.users("a")

    async def wait_in_vain(stream):
        with suppress(TimeoutError):
            await asyncio.wait_for(anext(stream), 0.05)
            pytest.fail("nothing was posted")

    async def watch_twice():
        async with AsyncClient(net.address, timeout=60, retries=100) as client:
            first = client.watch_home_feed(viewer_id="a")
            await anext(first)
            await wait_in_vain(first)
            await client.create_post(actor_id="a", post=Post(text="heard"))
            heard = await anext(first)
            await wait_in_vain(first)
            if is_closed:
                await first.aclose()
            else:
                del first
                gc.collect()
            await anext(client.watch_home_feed(viewer_id="a"))
            return heard.items[0].post.text

    assert run(watch_twice()) == "heard"

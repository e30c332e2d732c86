from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count

import grpc

from tests.client import wait_for
from tests.processes import Process


def test_every_post_acknowledged_before_kill_9_is_there_after_the_restart(tmp_path):
    command = ("serve", "--listen", "127.0.0.1:0", "--data-dir", tmp_path)
    acknowledged, numbers = [], count()

    def write_until_killed(_):
        with suppress(grpc.RpcError):
            while (number := next(numbers)) < 100_000:
                acknowledged.append(server.post("a", f"p{number}").post_id)

    with Process(*command) as server, ThreadPoolExecutor(4) as pool:
        server.users("v", "a")
        server.follow("v", "a")
        server.home("v")
        writers = pool.map(write_until_killed, range(4))
        wait_for(lambda: len(acknowledged) > 200)
        server.process.kill()
        list(writers)

    with Process(*command) as server:
        feed = server.home("v")
        assert set(acknowledged) <= set(feed)
        assert feed == server.walk("GetProfileFeed", viewer_id="a", user_id="a", page_size=100)

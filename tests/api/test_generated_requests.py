"""Whatever is sent, the answer is a good one or a refusal with a reason, and comes in time."""

from collections import Counter

import grpc
import pytest

from circulo.contract import RPCS
from circulo.internal.feed.v1.feed_pb2 import FeedCursor
from circulo.reasons import Reason
from circulo_core.api.page_tokens import PageTokens, Tokens
from tests.client import Client, Stream, reason_of, refused
from tests.generated import Requests, populate

READS = (
    "Get",
    "BatchGet",
    "List",
    "Search",
    "Count",
    "Watch",
    "Explain",
    "Export",
    "Rank",
    "Verify",
)
# They go late, or little would be left for the others to act on.
DESTRUCTIVE = ("Delete", "Suspend", "Block", "Remove", "Leave", "SetMemberRole", "Import")
OUR_FAULTS = (Reason.INTERNAL_ERROR, Reason.DEPENDENCY_UNAVAILABLE, Reason.OVERLOADED)
# Their answers depend on the moment, or on the calls before.
CHANGING = ("ExplainPost", "ExportPosts", "GetFeedStatus", "GetStatus", "SampleTraffic")


class Trial:
    def __init__(self, net, seed):
        self.net = net
        self.requests = Requests(seed, populate(net), net.address)
        self.taken, self.refusals = Counter(), Counter()
        self._stored = None
        self._over_grpc = Client(net.address) if net.http_url else None

    def run(self, rounds):
        chance = self.requests.chance
        names = sorted(RPCS) * rounds
        names.sort(key=lambda n: chance.uniform(0.6 * n.startswith(DESTRUCTIVE), 1))
        for index, name in enumerate(names):
            if index % 100 == 0:
                self.do_background_work()
            request = self.requests.make(name)
            if chance.random() < 0.05:
                data = request.SerializeToString()
                # Cut off, and not garbled, which could turn a ranker's address into another.
                self.send(name, data[: chance.randrange(len(data) + 1)])
            elif response := self.send(name, request.SerializeToString()):
                self.continue_from(name, request, response)
        self.do_background_work()

    def stored(self):
        """Less the clocks that order writes, which hold nothing and only ever rise."""
        # A moderator's call does this job's waiting work first, even if it is then refused.
        self.net.finish("auditing the graph")
        return {t: rows for t, rows in self.net.every_row().items() if not t.endswith("_stamps")}

    def do_background_work(self):
        for work in (self.net.settle, self.net.notify, self.net.erase):
            work()
        self._stored = None

    def continue_from(self, name, request, response):
        for field, token in response.ListFields():
            if not field.name.endswith("_token"):
                continue
            self.requests.tokens.append(token)
            given_as = field.name.removeprefix("next_")
            readers = {
                "since_token": ["CountNewPosts", "WatchHomeFeed"],
                "read_token": ["MarkRead"],
            }
            for reader in [name] * hasattr(request, given_as) + readers.get(given_as, []):
                again = self.requests.same_viewer(reader, request)
                for sent in (token, self.requests.damaged(token)):
                    setattr(again, given_as, sent)
                    self.send(reader, again.SerializeToString())

    def compare_with_grpc(self, name, data, over_http):
        try:
            over_grpc = self._over_grpc.send(name, data)
        except grpc.RpcError as error:
            over_grpc = error
        if isinstance(over_grpc, Stream):
            over_grpc.call.cancel()
        assert comparable(name, over_http) == comparable(name, over_grpc), (name, data)

    def send(self, name, data):
        is_write = not name.startswith(READS)
        if is_write:
            self._stored = self._stored or self.stored()
        try:
            response = self.net.send(name, data)
        except grpc.RpcError as error:
            response = error
        # A write that was taken is the only call that can't be repeated with the same answer.
        if self._over_grpc and (isinstance(response, grpc.RpcError) or not is_write):
            self.compare_with_grpc(name, data, response)
        if isinstance(response, grpc.RpcError):
            assert reason_of(response) in {*Reason} - {*OUR_FAULTS}, (name, data, response)
            assert not is_write or self.stored() == self._stored, (name, data, response)
            self.refusals[reason_of(response)] += 1
            self._stored = self._stored if is_write else None
            return None
        self.taken[name] += 1
        self._stored = None
        if isinstance(response, Stream):
            with response:
                if name.startswith("Watch"):
                    return response.first
                list(response.call)
            return None
        return response


def comparable(name, answer):
    if isinstance(answer, grpc.RpcError):
        return answer.code(), reason_of(answer), answer.details()
    message = answer.first if isinstance(answer, Stream) else answer
    if message is None or name in CHANGING:
        return None
    return [(f.name, value) for f, value in message.ListFields() if not f.name.endswith("_token")]


def try_requests(net, monkeypatch, seed, rounds):
    trial, write = Trial(net, seed), Tokens.write
    chance, forged = trial.requests.chance, trial.requests.forged
    # Only page tokens have a secret, so half of the others that come back hold a forged cursor.
    monkeypatch.setattr(PageTokens, "write", write, raising=False)
    monkeypatch.setattr(
        Tokens, "write", lambda tokens, c: write(tokens, forged(c) if chance.random() < 0.5 else c)
    )
    trial.run(rounds)
    assert len(trial.taken) >= 0.85 * len(RPCS), RPCS.keys() - trial.taken.keys()
    assert len(trial.refusals) >= 12


@pytest.mark.usefixtures("patient")
@pytest.mark.parametrize(
    ("engine", "is_mesh", "transport"),
    [pytest.param("sqlite", True, "grpc", marks=pytest.mark.long), ("sqlite", False, "http")],
)
def test_generated_requests(net, monkeypatch):
    try_requests(net, monkeypatch, seed=0, rounds=10)


@pytest.mark.long
@pytest.mark.parametrize(
    ("engine", "is_mesh", "seed", "rounds"),
    [("sqlite", False, 1, 25), ("sqlite", True, 2, 25), ("postgresql", True, 3, 10)],
)
def test_generated_requests_at_length(net, monkeypatch, seed, rounds):
    try_requests(net, monkeypatch, seed, rounds)


def test_nothing_is_newer_than_the_highest_moment_that_can_be_forged(net):
    net.post("v", "p")
    token = Tokens(FeedCursor, "v", field="").write(FeedCursor(high_key=2**63 - 1))
    assert net.CountNewPosts(viewer_id="v", since_token=token).count == 0


@pytest.mark.parametrize(("engine", "is_mesh"), [("sqlite", True)])
def test_an_unknown_viewer_is_not_found_across_a_mesh(net):
    with refused("NOT_FOUND", "VIEWER_NOT_FOUND", naming="'nobody'"):
        net.SearchPosts(viewer_id="nobody", query="word")

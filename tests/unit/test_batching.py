import asyncio

import pytest

from circulo_core.runtime.batching import Batcher


class Recorder:
    def __init__(self):
        self.batches = []
        self.started, self.release = asyncio.Event(), asyncio.Event()
        self.release.set()

    async def __call__(self, items):
        self.batches.append(items)
        self.started.set()
        await self.release.wait()
        return [ValueError(item) if item < 0 else item * 10 for item in items]


async def test_concurrent_items_share_a_batch_and_each_gets_its_own_answer():
    run = Recorder()
    batcher = Batcher(run, capacity=10, concurrency=1)
    one, bad, two = await asyncio.gather(*map(batcher, [1, -1, 2]), return_exceptions=True)
    assert (run.batches, one, type(bad), two) == ([[1, -1, 2]], 10, ValueError, 20)


async def test_a_heavy_item_goes_alone():
    run = Recorder()
    batcher = Batcher(run, capacity=10, concurrency=2, weigh=lambda item: item)
    await asyncio.gather(*map(batcher, [4, 5, 99, 6, 5]))
    assert run.batches == [[4, 5], [99], [6], [5]]


async def test_an_item_never_joins_a_batch_that_has_begun():
    run = Recorder()
    run.release.clear()
    batcher = Batcher(run, capacity=10, concurrency=1)
    first = batcher(1)
    await run.started.wait()
    cancelled, later = batcher(2), batcher(3)
    cancelled.cancel()
    first.cancel()
    run.release.set()
    assert (await later, run.batches) == (30, [[1], [3]])


async def test_an_idle_batcher_does_not_linger(monkeypatch):
    monkeypatch.setattr("circulo_core.runtime.batching.LINGER", 3600)
    batcher = Batcher(Recorder(), capacity=10, concurrency=4)
    assert [await batcher(item) for item in (1, 2, 3)] == [10, 20, 30]


async def test_items_gather_while_an_earlier_batch_runs_but_only_so_long(monkeypatch):
    monkeypatch.setattr("circulo_core.runtime.batching.LINGER", 3600)
    run = Recorder()
    run.release.clear()
    batcher = Batcher(run, capacity=10, concurrency=4)
    answers = []
    for item in (1, 2, 3):
        answers.append(batcher(item))
        for _ in range(10):
            await asyncio.sleep(0)
    run.release.set()
    assert (await asyncio.gather(*answers), run.batches) == ([10, 20, 30], [[1], [2, 3]])

    monkeypatch.setattr("circulo_core.runtime.batching.LINGER", 0.001)
    run.release.clear()
    for item in (4, 5):
        run.started.clear()
        batcher(item)
        await run.started.wait()
    run.release.set()
    await batcher.drain()
    assert run.batches[2:] == [[4], [5]]


async def test_a_failed_batch_fails_its_items_and_no_later_one():
    async def run(items):
        return [1 / item for item in items]

    batcher = Batcher(run, capacity=10, concurrency=1)
    with pytest.raises(ZeroDivisionError):
        await batcher(0)
    assert await batcher(2) == 0.5

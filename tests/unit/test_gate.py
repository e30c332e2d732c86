import asyncio

from circulo_server.gate import Gate


class Calls:
    def __init__(self):
        self.gate, self.inside, self.tasks = Gate(), [], []
        self.may_end = asyncio.Event()

    async def start(self, *names):
        async def call(name):
            async with self.gate:
                self.inside.append(name)
                await self.may_end.wait()

        self.tasks += [asyncio.create_task(call(name)) for name in names]
        await asyncio.sleep(0)

    async def end(self):
        self.may_end.set()
        await asyncio.wait(self.tasks)


async def test_a_few_calls_go_straight_in_and_more_wait_for_them(monkeypatch):
    monkeypatch.setattr("circulo_server.gate.MOST_SECONDS", 3600)
    calls = Calls()
    await calls.start(1, 2, 3, 4, 5, 6)
    assert calls.inside == [1, 2, 3]
    calls.tasks[4].cancel()
    await calls.end()
    assert calls.inside == [1, 2, 3, 4, 6]


async def test_calls_that_never_end_hold_up_one_group_and_only_so_long():
    calls = Calls()
    await calls.start(1, 2, 3)
    async with calls.gate:
        await calls.start(4)
        assert calls.inside == [1, 2, 3, 4]
    await calls.end()

import asyncio

from toolbelt.idle import Idle


def anything(_):
    return True


async def test_the_newest_usable_one_under_a_key_is_taken_once():
    idle = Idle([].append, 60, 10)
    for key, item in [("ours", "older"), ("ours", "newer"), ("ours", "broken"), ("theirs", "other")]:
        idle.keep(key, item)
    assert [idle.take("ours", "broken".__ne__) for _ in range(3)] == ["newer", "older", None]


async def test_one_too_many_closes_the_oldest():
    closed = []
    idle = Idle(closed.append, 60, 2)
    for item in "abc":
        idle.keep("key", item)
    assert closed == ["a"]
    idle.close_all()
    assert (closed, len(idle)) == (["a", "b", "c"], 0)


async def test_only_what_was_not_taken_is_closed_when_its_time_is_up():
    closed = asyncio.Queue()
    idle = Idle(closed.put_nowait, 0.01, 10)
    idle.keep("taken", "a")
    idle.keep("left", "b")
    assert idle.take("taken", anything) == "a"
    assert await closed.get() == "b"
    assert closed.empty()


async def test_a_taker_can_refuse_one_that_has_been_idle_for_long():
    idle = Idle([].append, 60, 10)
    idle.keep("key", "a")
    assert idle.take("key", anything, within_seconds=-1) is None
    assert idle.take("key", anything, within_seconds=30) == "a"

"""What every store promises."""

import asyncio
from contextlib import ExitStack

import pytest

from judge.cache.entry import DamagedEntry, Entry
from judge.cache.factory import open_store
from judge.types import Reply, Request
from tests.support.valkey import Valkey


@pytest.fixture(params=["folder", "files://folder", "bundle.jsonl.gz", "valkey"])
def location(request, tmp_path):
    with ExitStack() as stack:
        on_server = request.param == "valkey"
        yield stack.enter_context(Valkey(tmp_path)).url if on_server else request.param


def entry(prompt, text="reply"):
    return Entry.of(Request(provider="p", model="m", prompt=prompt), Reply(text=text))


def test_any_text_comes_back_after_reopening(location):
    entries = [entry(text, text) for text in ("", "é\r\n\t\x00\ud83d", "long\r\n" * 20_000)]
    with open_store(location) as store:
        store.add_many(entries)
    with open_store(location) as store:
        assert [store.get(stored.key) for stored in entries] == entries
        assert sorted(store.keys()) == sorted(stored.key for stored in entries)
        assert store.get(entry("absent").key) is None


async def test_the_first_write_wins_and_the_loser_reads_it(location):
    with open_store(location) as one, open_store(location) as other:
        racing = [(one, other)[n % 2].save(entry("same", str(n))) for n in range(10)]
        (winner,) = {saved.reply.text for saved in await asyncio.gather(*racing)}
        assert other.add_many([entry("same", "late")])[0].reply.text == winner
        assert (await one.fetch(entry("same").key)).reply.text == winner


async def test_reads_in_flight_together_each_get_their_own_outcome(location):
    entries = [entry(str(n), str(n)) for n in range(150)]
    with open_store(location) as store:
        store.add_many(entries)
        keys = [stored.key for stored in [*entries, entries[0], entry("absent")]]
        reads = [asyncio.create_task(store.fetch(key)) for key in keys]
        await asyncio.sleep(0)
        reads.pop(1).cancel()
        assert await asyncio.gather(*reads) == [entries[0], *entries[2:], entries[0], None]


async def test_a_damaged_entry_spoils_no_read_beside_it():
    good, bad = entry("good"), entry("bad")
    with open_store("folder") as store:
        store.add(good)
        store.write_new(bad.key, bad.to_stored().replace(b'"text":"reply"', b'"text":"other"'))
        reads = store.fetch(bad.key), store.fetch(good.key)
        damaged, sound = await asyncio.gather(*reads, return_exceptions=True)
    assert isinstance(damaged, DamagedEntry) and sound == good


def test_deleting(location):
    with open_store(location) as store:
        store.add_many([entry("kept"), entry("gone")])
        store.delete(entry("gone").key)
    with open_store(location) as store:
        assert list(store.entries()) == [entry("kept")]


@pytest.mark.parametrize("location", ["folder", "files://folder", "valkey"], indirect=True)
async def test_damage_is_named_and_replaced(location):
    sound = entry("p")
    with open_store(location) as store:
        store.write_new(sound.key, sound.to_stored().replace(b'"text":"reply"', b'"text":"rep1y"'))
        with pytest.raises(DamagedEntry, match=sound.key):
            await store.fetch(sound.key)
        async with store.lease(sound.key) as theirs:
            assert theirs is None
            assert await store.save(sound) == sound
        assert list(store.entries()) == [sound]

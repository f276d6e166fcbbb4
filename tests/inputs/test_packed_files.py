"""Small files that unpack to far more than any limit."""

import zipfile
import zlib

import pytest

from judge.backends import http
from tests.support.files import rows, write_jsonl
from tests.support.server import Raw

POOLS = []
"""Arrow crashes if a memory pool is freed before its last buffer."""


@pytest.mark.parametrize(
    ("count", "size", "cause"), [(300, 9_000_000, "row 1: the row"), (1, 70_000_000, "unpack to")]
)
def test_parquet(cli, server, count, size, cause):
    arrow, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    answers = arrow.DictionaryArray.from_arrays([0] * count, ["a" * size])
    table = arrow.table({"input": ["q"] * count, "output": answers})
    parquet.write_table(table, "p.parquet", compression="zstd", dictionary_pagesize_limit=1 << 30)
    assert cause in cli("score", "p.parquet", status=2).err


@pytest.mark.parametrize("shape", ["list", "list of lists", "messages", "map"])
def test_a_parquet_list_that_repeats_a_large_text_is_refused_unexpanded(cli, server, shape):
    arrow, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")

    def write(repeats):
        places = [0] * 299 + [1] * repeats
        texts = arrow.DictionaryArray.from_arrays(places, ["short", "a" * 1_000_000])
        offsets, roles = [*range(300), len(places)], arrow.array(map(str, range(len(places))))
        if shape == "list of lists":
            texts = arrow.ListArray.from_arrays(range(len(places) + 1), texts)
        elif shape == "messages":
            texts = arrow.StructArray.from_arrays([roles, texts], ["role", "content"])
        column = (
            arrow.MapArray.from_arrays(offsets, roles, texts)
            if shape == "map"
            else arrow.ListArray.from_arrays(offsets, texts)
        )
        table = arrow.table({"input": ["q"] * 300, "output": ["a"] * 300, "notes": column})
        parquet.write_table(
            table, "p.parquet", store_schema=False, dictionary_pagesize_limit=1 << 30
        )

    write(2)
    cli("score", "p.parquet", "--dry-run")
    write(400)
    system_pool = arrow.default_memory_pool()
    POOLS.append(pool := arrow.proxy_memory_pool(system_pool))
    arrow.set_memory_pool(pool)
    try:
        assert "row 300: the row is over" in cli("score", "p.parquet", status=2).err
    finally:
        arrow.set_memory_pool(system_pool)
    assert 0 < pool.max_memory() < 50_000_000


def test_a_workbook(cli, server):
    with zipfile.ZipFile("p.xlsx", "w", zipfile.ZIP_DEFLATED) as book:
        book.writestr("xl/sharedStrings.xml", bytes(70_000_000))
    assert "unpack to" in cli("score", "p.xlsx", status=2).err


@pytest.mark.parametrize("encoding", ["deflate", "GZIP"])
def test_a_reply_in_an_encoding_that_was_not_asked_for(cli, server, monkeypatch, encoding):
    monkeypatch.setattr(http, "MAX_REPLY_BYTES", 1 << 20)
    packed = zlib.compress(b" " * (2 << 20), wbits=15 if encoding == "deflate" else 31)
    server.reply = Raw(200, packed, {"content-encoding": encoding})
    summary = cli("score", write_jsonl("p.jsonl", rows(1)), "--json", status=3).json
    assert list(summary["failures"]) == ["too_large"]

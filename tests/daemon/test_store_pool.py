"""A connection that is kept for the next hook shows what a new one would."""

from contextlib import closing

import pytest

from recalletta.daemon.store_pool import StorePool
from recalletta.errors import RecallettaError
from recalletta.store import meta
from recalletta.store.database import Store

KEY = meta.Key[int]("example", 0)


@pytest.fixture
def pool(memory):
    with closing(StorePool()) as pool:
        yield pool


def test_a_connection_is_reused_but_never_shared(pool):
    with pool.borrow() as first:
        pass
    with Store() as other:
        KEY.set(other, 1)
    with pool.borrow() as second, pool.borrow() as third:
        assert first is second is not third
        assert KEY.get(second) == 1


def test_a_query_left_half_read_does_not_hide_a_later_change(pool):
    with pool.borrow() as store:
        unfinished = store.run("SELECT name FROM sqlite_master")
        assert unfinished.fetchone()
    with Store() as other:
        KEY.set(other, 1)
    with pool.borrow() as store:
        assert KEY.get(store) == 1


def test_a_store_that_a_newer_release_has_upgraded_is_refused(pool):
    with pool.borrow() as store:
        store.run("PRAGMA user_version = 999")
    with pytest.raises(RecallettaError, match="newer"), pool.borrow():
        pass

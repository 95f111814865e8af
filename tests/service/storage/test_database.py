"""Transactions on either engine."""

from contextlib import closing

from recalletta_service.http import api_keys
from recalletta_service.storage import open_database


def test_a_snapshot_is_fresh_though_the_last_left_rows_unread(database_url):
    with closing(open_database(database_url)) as database:
        secret, *_ = (api_keys.create(database, name)[1] for name in "abc")
        with database.snapshot() as db:
            unread = db.execute("SELECT id FROM keys")
            assert unread.fetchone()
        api_keys.revoke(database, "a")
        assert api_keys.find_user(database, secret) is None

"""The requests that the client builds, and the waits that it reads from a response."""

import time
from contextlib import closing

import pytest

from recalletta.http_client import retry_after_seconds
from recalletta.llm import client
from recalletta.llm.request import ModelPrompt, ProviderConfig


@pytest.mark.parametrize(("host", "store"), [("api.openai.com", False), ("localhost", None)])
def test_openai_is_told_not_to_keep_the_text_and_no_other_server_is(host, store):
    reach = ProviderConfig("openai", f"https://{host}/v1", "small", "", "key")
    with closing(client.ProviderClient(reach, 1)) as asking:  # nothing is sent
        assert asking._build_request(ModelPrompt("Do this.", "With that.")).get("store") is store


def test_a_date_with_no_zone_is_in_utc(monkeypatch):
    header = time.asctime(time.gmtime(time.time() + 7200))
    try:
        with monkeypatch.context() as patch:
            patch.setenv("TZ", "JST-9")
            time.tzset()
            assert retry_after_seconds({"retry-after": header}) == pytest.approx(7200, abs=600)
    finally:
        time.tzset()

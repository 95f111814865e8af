"""The service's HTTP client: addresses, proxies and `localhost`."""

import socket

import pytest

from recalletta.errors import UsageError
from recalletta.sync import service_client

pytestmark = pytest.mark.slow


def test_an_impossible_port_is_refused():
    with pytest.raises(UsageError):
        service_client.parse_url("http://127.0.0.1:99999")


@pytest.mark.parametrize(
    "setting", [("ALL_PROXY", "gopher://me:sesame@proxy.invalid"), ("SSL_CERT_FILE", "missing.pem")]
)
def test_unusable_network_settings_are_an_outage(setting, monkeypatch):
    monkeypatch.setenv(*setting)
    with pytest.raises(service_client.ServiceError, match="proxy or certificate") as caught:
        service_client.ServiceClient("https://service.invalid", "rcl_key")  # nothing is sent
    assert "sesame" not in caught.value.explain()


def test_localhost_is_reached_whatever_it_resolves_to(service, monkeypatch):
    asked, resolve = [], socket.getaddrinfo

    def note(host, *rest):
        asked.append(host)
        return resolve(host, *rest)

    key = service.create_key("dev")
    monkeypatch.setattr(socket, "getaddrinfo", note)
    with service_client.ServiceClient(service.url.replace("127.0.0.1", "localhost"), key) as link:
        assert link.whoami().user == "dev"
    assert asked == ["127.0.0.1"]

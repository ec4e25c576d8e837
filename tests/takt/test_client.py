import socket
import subprocess
import sys

import pytest

from takt import Client, errors
from tests.stand_in import StandIn


@pytest.fixture
def client(served):
    with Client(served.url, served.key) as client:
        yield client


def test_translates_in_order(client):
    first, second = client.translate(["The house is small.", "The dog is big."], source="en", target="de")
    assert (first.text, first.source, first.target, first.model) == (
        "Das Haus ist klein.",
        "en",
        "de",
        "t5_small",
    )
    assert "Hund" in second.text


def test_detects(client):
    (detection,) = client.detect("Das Wetter ist heute schön, und wir gehen spazieren.")
    assert detection.language == "de"


def test_lists_languages(client):
    known = client.languages()
    assert ("en", "de") in [(pair.source, pair.target) for pair in known.pairs]
    assert ("de", "German") in [(language.code, language.name) for language in known.languages]


def test_refusals_of_a_real_server(client, served):
    with pytest.raises(errors.InvalidRequest, match="xx"):
        client.translate("Hello.", source="en", target="xx")
    with Client(served.url, "wrong") as stranger, pytest.raises(errors.Unauthorized):
        stranger.languages()


@pytest.mark.parametrize(("kind", "status"), errors.STATUS.items())
def test_each_status_has_its_error(kind, status):
    answer = status, {"Retry-After": "3"}, {"code": "why", "detail": "Because."}
    with StandIn(lambda _: answer) as server, Client(server.url) as client, pytest.raises(kind) as caught:
        client.languages()
    error = caught.value
    assert (type(error), error.code, error.detail, error.retry_after_s) == (kind, "why", "Because.", 3)


@pytest.mark.parametrize(("status", "message"), [(502, "answered 502"), (200, "does not answer as Takt")])
def test_another_kind_of_server(status, message):
    with (
        StandIn(lambda _: (status, {}, "<html>")) as server,
        Client(server.url) as client,
        pytest.raises(errors.TaktError, match=message),
    ):
        client.languages()


def test_an_unreachable_server():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        with Client(url) as client, pytest.raises(errors.Unavailable, match=f"cannot reach Takt at {url}"):
            client.languages()


@pytest.mark.parametrize("url", ["localhost:8080", "", "http://host:port"])
def test_a_bad_url(url):
    with pytest.raises(errors.InvalidRequest, match="not a URL"):
        Client(url)


def test_a_lone_surrogate():
    with StandIn(None) as server, Client(server.url) as client, pytest.raises(errors.InvalidRequest):
        client.translate("\ud800", target="de")


def test_the_contract_loads_no_http_library():
    script = "import sys, takt.contract; sys.exit('httpx' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0

"""Who may use a server. Every request goes to loopback; the other names are only in its headers."""

import socket
from urllib.parse import urljoin

import pytest
import tiny
from servers import KEY, app_around, client_of, refusal


def status(server, path="/v1/models", **headers):
    return server.get(path, headers=headers).status_code


def test_a_key_guards_all_but_health_and_the_playground(server):
    paths = [path.replace("{model}", "gpt2") for path in server.get("/openapi.json").json()["paths"]]
    with client_of(server.base_url) as stranger:
        for path in {*paths, "/openapi.json", "/nothing", "/health/", "/playground/%2e%2e/metrics"} - {
            "/health"
        }:
            for reply in (stranger.get(path), stranger.post(path, json={})):
                assert (
                    refusal(reply) == (401, "unauthorized") and reply.headers["WWW-Authenticate"] == "Bearer"
                )
        assert [status(stranger, path) for path in ("/health", "/", "/playground/main.js")] == [200] * 3
        assert status(stranger, "/playground/%2e%2e") == status(stranger, "/playground/routes.py") == 404
        for wrong in (KEY, f"Basic {KEY}", "Bearer", f"Bearer {KEY}x", f"Bearer {KEY[:-1]}", b"Bearer \xff"):
            assert status(stranger, Authorization=wrong) == 401
        assert status(stranger, Authorization=f"bearer {KEY}") == 200


def test_another_sites_page_cannot_drive_a_loopback_server():
    with app_around(tiny.generator()) as server:
        own = f"127.0.0.1:{server.base_url.port}"
        for host in (own, "localhost", "LOCALHOST:8000", "[::1]:8000"):
            assert status(server, Host=host) == status(server, Host=host, Origin=f"http://{host}") == 200
        for host in ("example.com", "localhost.example.com", "127.0.0.1.example.com", "192.0.2.1", "[", ""):
            assert status(server, Host=host) == status(server, "/", Host=host, Origin=f"http://{host}") == 403
        for origin in ("https://example.com", "null", "http://127.0.0.1:1", f"http://{own}.example.com", ""):
            headers = {"Origin": origin, "Content-Type": "text/plain"}  # a browser sends this unasked
            assert refusal(server.post("/generate", content="{}", headers=headers)) == (403, "forbidden")


def test_hosts_and_origins_can_be_allowed():
    site = "https://app.example.com"
    with app_around(
        tiny.generator(), KEY, allow_host=["Api.example.com"], allow_origin=[site + "/"]
    ) as server:
        assert status(server, Host="api.example.com", Origin="https://api.example.com") == 200
        assert status(server, Host="example.com") == status(server, Origin="https://example.com") == 403
        with client_of(server.base_url) as browser:
            asking = {
                "Access-Control-Request-Method": "POST",
                "Access-Control-Request-Headers": "authorization",
            }
            assert browser.options("/generate", headers={"Origin": site, **asking}).status_code == 200
            refused = browser.post("/generate", json={}, headers={"Origin": site})
        assert (refused.status_code, refused.headers["Access-Control-Allow-Origin"]) == (401, site)


def test_off_loopback_a_key_stands_in_for_the_list_of_names():
    with app_around(tiny.generator(), KEY, loopback=False, allow_no_key=True) as server:
        assert (status(server, Host="example.com"), status(server, Authorization="Bearer x")) == (200, 401)
    with app_around(tiny.generator(), loopback=False, allow_no_key=True) as server:
        assert (status(server, Host="192.0.2.1:8000"), status(server, Host="example.com")) == (200, 403)


@pytest.mark.parametrize(
    ("flags", "key", "says"),
    [
        (["--host", "0.0.0.0"], "", "FOREWORD_API_KEY"),
        (["--host", ""], " ", "--allow-no-key"),
        ([], "two words", "without spaces"),
        (["--allow-origin", "*"], "", "is no origin"),
        (["--allow-host", "example.com:8000"], "", "leave out the scheme and port"),
        (["--timeout", "nan"], "", "timeout"),
        (["--max-requests", "0"], "", "max_requests"),
    ],
)
def test_unsafe_or_senseless_settings_are_refused_before_listening(run, monkeypatch, flags, key, says):
    monkeypatch.setenv("FOREWORD_API_KEY", key)
    monkeypatch.setattr(socket, "create_server", lambda *_, **__: pytest.fail("it listened"))
    code, _, error = run("serve", *flags)
    assert code == 2 and says in error and error.count("\n") == 1


@pytest.mark.parametrize(
    ("path", "page"),
    [("/jobs/", "/jobs"), ("/jobs/?a=1", "/jobs?a=1"), ("/playground", "/"), ("/playground/", "/")],
)
def test_a_page_is_found_with_a_trailing_slash_and_under_a_prefix(path, page):
    with app_around(tiny.generator(), KEY) as server:
        del server.headers["Authorization"]
        reply = server.get(path, follow_redirects=True)
    assert (reply.status_code, reply.url.raw_path.decode()) == (200, page)
    assert urljoin(f"/prefix{path}", reply.history[0].headers["location"]) == f"/prefix{page}"

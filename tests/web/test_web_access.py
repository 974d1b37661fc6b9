"""Who gets an answer from the page's server, and who does not."""

import json
import socket
import ssl
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import pytest

from doorsill.errors import DoorsillError
from doorsill.web import certificate, guesses, listener, update, viewers
from doorsill.web.credentials import Credentials
from helpers.broker import wait_for
from helpers.namespaces import ran_isolated
from helpers.pages import PASSWORD, Client, basic, served

EVERYWHERE = 'listen = "0.0.0.0:0"'
OPEN = ("/", "/metrics", "/counts.csv")
PRIVATE = ("/api/live", "/api/picture.png", "/api/settings", "/api/backup.zip", "/api/clip.zip", "/index.html")


def test_loopback_without_a_password_answers_only_a_loopback_host(tmp_path):
    with served(tmp_path) as (_, client):
        for path in OPEN:
            for host in ("localhost", "LOCALHOST:8080", "127.0.0.1:1", "[::1]:8080"):
                assert client.get(path, {"Host": host}).status == 200
            for host in ("evil.example", "127.0.0.1.evil.example", "localhost.evil.example:80", "0.0.0.0"):
                assert client.get(path, {"Host": host}).status == 403
            assert client.get(path, {"Host": "localhost@evil.example"}).status == 400
        assert "default-src 'none'" in client.get("/").headers["Content-Security-Policy"]
        assert client.get("/../server.py").status == 404
        assert client.send("HEAD", "/counts.csv").status == 200


def test_no_other_site_can_write(tmp_path):
    with served(tmp_path) as (station, client):
        for headers in ({"X-Doorsill": None}, {"Origin": "http://evil.example"}, {"Origin": "null"}):
            assert client.post("/api/settings", {"line": []}, headers).status == 403
        assert "Access-Control-Allow-Origin" not in client.send("OPTIONS", "/api/settings").headers
        assert station.config().line


@pytest.mark.parametrize(
    ("web", "password", "said"),
    [
        (EVERYWHERE, None, "doorsill password --config"),
        (f"{EVERYWHERE}\nhttps = false", None, "needs a password"),
        (f'{EVERYWHERE}\ncertificate = "gone.pem"', PASSWORD, "gone.pem: No such file"),
        (f'{EVERYWHERE}\ncertificate = "door.toml"', PASSWORD, "not a certificate"),
    ],
)
def test_it_refuses_to_start_unsafely(tmp_path, web, password, said):
    with pytest.raises(DoorsillError, match=said), served(tmp_path, web, password):
        pass


def test_a_port_that_is_taken_is_named(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as other:
        port = other.getsockname()[1]
        with pytest.raises(DoorsillError, match=f"{port}.*in use"), served(tmp_path, f'listen = "127.0.0.1:{port}"'):
            pass


def test_off_loopback_is_https_behind_the_login(tmp_path):
    with served(tmp_path, EVERYWHERE, PASSWORD) as (_, client):
        pem = (tmp_path / "state/web/device.pem").read_text()
        client.tls = ssl.create_default_context(cadata=ssl.get_server_certificate(("127.0.0.1", client.port)))
        assert {client.get(path).status for path in OPEN + PRIVATE} == {401}
        assert client.post("/api/settings", {"line": []}).status == 401
        assert client.log_in("wrong").status == 403
        assert "HttpOnly; SameSite=Strict; Secure" in client.log_in().headers["Set-Cookie"]
        assert {client.get(path, {"Host": "door.local"}).status for path in OPEN} == {200}
        client.post("/api/logout")
        assert client.get("/api/settings").status == 401
        client.https = False
        assert client.get("/metrics", basic(PASSWORD)).headers["Location"] == client.url
    with served(tmp_path, EVERYWHERE) as (_, client):
        assert (tmp_path / "state/web/device.pem").read_text() == pem
        for file in (tmp_path / "state/web").iterdir():
            assert file.stat().st_mode & 0o077 == 0 and PASSWORD not in file.read_text()
        (tmp_path / "state/web/password").unlink()
        assert client.log_in("").status == 403
        assert client.get("/metrics").status == 401


def test_the_users_own_certificate_is_served(tmp_path):
    (tmp_path / "own.pem").write_bytes(pem := certificate.make_pem("door.example"))
    with served(tmp_path, 'listen = "127.0.0.1:0"\ncertificate = "own.pem"') as (_, client):
        assert ssl.get_server_certificate(("127.0.0.1", client.port)) in pem.decode()


def test_the_token_reads_the_numbers_and_nothing_else(tmp_path, doorsill, monkeypatch):
    monkeypatch.setenv("DOORSILL_UPDATE_DIR", str(tmp_path))
    with served(tmp_path, password=PASSWORD) as (station, client):
        token = doorsill("password", "--config", station.config_path, "--token").stdout.strip()
        for headers in (basic(token), {"Authorization": f"Bearer {token}"}):
            assert [client.get(path, headers).status for path in OPEN] == [401, 200, 200]
            assert {client.get(path, headers).status for path in PRIVATE} == {401}
            assert client.send("PUT", "/api/update", b"x", headers).status == 401
            assert client.log_in(token).status == 403
        assert client.get("/metrics", basic(PASSWORD)).status == 200
        assert client.get("/metrics", {"Authorization": "Basic \xff"}).status == 401
        doorsill("password", "--config", station.config_path, "--token")
        assert client.get("/metrics", basic(token)).status == 401
        client.log_in()
        token = json.loads(client.post("/api/token").text)
        client.post("/api/token/off")
        assert client.get("/metrics", basic(token) | {"Cookie": None}).status == 401


def test_a_new_password_holds_at_once_and_ends_sessions(tmp_path, doorsill):
    with served(tmp_path, password=PASSWORD) as (station, client):
        client.log_in()
        assert client.post("/api/password", {"current": "wrong", "new": "long enough"}).status == 403
        short = doorsill("password", "--config", station.config_path, "--stdin", input="short\n")
        assert short.returncode and short.stderr == "doorsill: the password must have 8 to 256 characters\n"
        assert client.get("/api/settings").status == 200
        assert not doorsill(
            "password", "--config", station.config_path, "--stdin", input="cafe\u0301 au lait\r\n"
        ).returncode
        assert client.get("/api/settings").status == 401
        assert client.log_in().status == 403
        assert client.log_in("caf\xe9 au lait").status == 200


def test_guesses_are_slowed_even_when_sent_together(tmp_path, monkeypatch):
    monkeypatch.setattr(guesses, "PAUSE_S", 0)
    monkeypatch.setattr(guesses, "FIRST_WAIT_S", 200)
    with served(tmp_path, password=PASSWORD) as (_, client), ThreadPoolExecutor(12) as pool:
        statuses = list(pool.map(lambda guess: client.log_in(str(guess)).status, range(12)))
        assert sorted(statuses) == [403] * 5 + [429] * 7
        assert client.get("/metrics", basic(PASSWORD)).status == 429


def test_an_old_token_locks_nobody_out_and_is_still_no_way_to_guess(tmp_path, monkeypatch):
    monkeypatch.setattr(guesses, "PAUSE_S", 0)
    monkeypatch.setattr(guesses, "FIRST_WAIT_S", 200)
    like_a_token, credentials = "0a" * 24, Credentials(tmp_path / "state")
    old, new = credentials.new_token(), credentials.new_token()
    with served(tmp_path, password=like_a_token) as (_, client):
        assert client.get("/metrics", basic(like_a_token)).status == 200
        assert {client.get("/metrics", basic(old)).status for _ in range(8)} == {401}
        assert client.get("/metrics", basic(like_a_token)).status == 401
        assert client.get("/metrics", basic(new)).status == 200
        assert client.log_in(like_a_token).status == 200


def test_sizes_and_viewers_are_bounded(tmp_path, monkeypatch):
    monkeypatch.setattr(viewers, "VIEWER_GONE_S", 600)
    with served(tmp_path) as (_, client):
        assert client.post("/api/settings", bytes(3 << 20)).status == 413
        assert client.post("/api/settings", None, {"Content-Length": "-1"}).status == 411
        assert client.get("/", {"Padding": "x" * 33_000}).status == 431
        assert [client.get(f"/api/live?viewer={n}").status for n in (*range(9), 0)] == [200] * 8 + [503, 200]


def test_silent_connections_delay_nobody_and_are_bounded(tmp_path, monkeypatch):
    monkeypatch.setattr(listener, "SILENCE_S", 600)

    def answers():
        with suppress(OSError):
            return client.get("/").status == 401

    with served(tmp_path, EVERYWHERE, PASSWORD) as (_, client):
        with ExitStack() as silent:
            for count in range(listener.MAX_CONNECTIONS_PER_CLIENT + 1):
                last = silent.enter_context(socket.create_connection(("127.0.0.1", client.port), timeout=60))
                if count < 10:
                    last.send(listener.TLS_HANDSHAKE)
                    assert answers()
            assert last.recv(1) == b""
        wait_for(answers)


def test_an_update_is_handed_over_whole_or_not_at_all(tmp_path, monkeypatch):
    with served(tmp_path) as (_, client):
        assert client.json("/api/update") is None
        assert client.send("PUT", "/api/update", b"bundle").status == 404
    inbox, bundle = tmp_path / "update", bytes(range(256)) * 20_000
    inbox.mkdir()
    monkeypatch.setenv("DOORSILL_UPDATE_DIR", str(inbox))
    with served(tmp_path, password=PASSWORD) as (_, client):
        assert client.send("PUT", "/api/update", bundle).status == 401
        client.headers = basic(PASSWORD)
        assert client.send("PUT", "/api/update", None, {"Content-Length": str(2 << 30)}).status == 413
        with monkeypatch.context() as full:
            full.setattr(update, "SPARE_BYTES", 1 << 60)
            assert client.send("PUT", "/api/update", bundle).status == 507
        with socket.create_connection(("127.0.0.1", client.port)) as cut:
            login = client.headers["Authorization"]
            cut.sendall(
                f"PUT /api/update HTTP/1.1\r\nHost: a\r\nAuthorization: {login}\r\nContent-Length: 9\r\n\r\nx".encode()
            )
            wait_for((inbox / "upload.part").exists)
        wait_for(lambda: not client.json("/api/update")["busy"])
        assert not list(inbox.iterdir())
        assert client.send("PUT", "/api/update", bundle).status == 200
        assert (inbox / "update.raucb").read_bytes() == bundle
        assert client.send("PUT", "/api/update", b"another").status == 409


@pytest.mark.parametrize(
    "start",
    [
        b"GET / HTTP/1.1\r\nHost: a",
        b"POST /api/login HTTP/1.1\r\nHost: localhost\r\nX-Doorsill: 1\r\nContent-Length: 99\r\n\r\n{",
    ],
)
def test_slow_clients_shut_nobody_out_even_if_they_take_every_place(tmp_path, monkeypatch, start):
    monkeypatch.setattr(listener, "SILENCE_S", 600)
    monkeypatch.setattr(listener, "SLOW_S", 0)
    with served(tmp_path) as (_, client), ExitStack() as slow:
        for number in range(listener.MAX_CONNECTIONS + 10):
            address = (f"127.0.0.{1 + number % 2}", 0)
            slow.enter_context(socket.create_connection(("127.0.0.1", client.port), 60, address)).sendall(start)
        assert [client.get(path).status for path in OPEN] == [200] * 3


def test_the_bare_name_over_http_reaches_the_page(tmp_path, request):
    if ran_isolated(request):
        return
    with served(tmp_path, 'listen = "0.0.0.0:443"', PASSWORD):
        moved = Client("http://127.0.0.1:80/").get("/", {"Host": "door.local"})
        assert (moved.status, moved.headers["Location"]) == (307, "https://door.local:443/")
        assert "Log in" in Client("https://127.0.0.1:443/").get("/", {"Host": "door.local"}).text

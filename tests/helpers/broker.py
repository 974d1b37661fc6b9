"""A real mosquitto on a free loopback port, and a subscriber that keeps what it hears."""

import contextlib
import itertools
import json
import os
import pwd
import shutil
import socket
import subprocess
import threading
import time
import uuid
from pathlib import Path
from time import monotonic  # the real one, also where a test turns the clocks

from paho.mqtt.client import CallbackAPIVersion, Client

# Below the ports that Linux hands out, and apart for each test worker, so that none is taken while its server is off.
_FIRST_PORT = 11_000 + 1000 * int(os.environ.get("PYTEST_XDIST_WORKER", "gw20")[2:])
_turns = itertools.count(os.getpid() * 97)  # another run on this machine starts elsewhere


def free_port():
    while True:
        port = _FIRST_PORT + next(_turns) % 1000
        with socket.socket() as probe, contextlib.suppress(OSError):
            probe.bind(("127.0.0.1", port))
            return port


def make_certificate(folder, name, address="127.0.0.1"):
    """Writes NAME.pem, which is its own authority, and NAME.key."""
    request = f"openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name}"
    files = f"-addext subjectAltName=IP:{address} -keyout {name}.key -out {name}.pem"
    subprocess.run(f"{request} {files}".split(), cwd=folder, check=True, capture_output=True)


def wait_for(condition, timeout=60, what=None):
    """Poll until `condition()` is true, and return its value."""
    deadline = monotonic() + timeout
    while not (value := condition()):
        assert monotonic() < deadline, f"timed out waiting for {what() if callable(what) else what or condition}"
        time.sleep(0.02)
    return value


class Broker:
    """`users` maps names to passwords; `settings` are further lines of mosquitto.conf."""

    def __init__(self, folder, users=None, settings=""):
        self.folder = Path(folder) / f"broker-{uuid.uuid4().hex[:6]}"
        self.folder.mkdir(parents=True)
        self.port = free_port()
        self.url = f"mqtt://127.0.0.1:{self.port}"
        self.process = None
        self.listeners = []
        access = "allow_anonymous true"
        if users:
            passwords = self.folder / "passwords"
            passwords.write_text("".join(f"{name}:{password}\n" for name, password in users.items()))
            subprocess.run(["mosquitto_passwd", "-U", passwords], check=True, capture_output=True)
            access = f"password_file {passwords}"
        (self.folder / "mosquitto.conf").write_text(
            f"user {pwd.getpwuid(os.getuid()).pw_name}\n{access}\n"
            f"persistence true\npersistence_location {self.folder}/\n"
            f"listener {self.port} 127.0.0.1\n{settings}\n"
        )

    def start(self):
        command = [shutil.which("mosquitto") or "/usr/sbin/mosquitto", "-c", self.folder / "mosquitto.conf"]
        with open(self.folder / "log", "a") as log:
            self.process = subprocess.Popen(command, stdout=log, stderr=log)
        wait_for(self._answers, what="mosquitto")
        return self

    def _answers(self):
        assert self.process.poll() is None, (self.folder / "log").read_text()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def stop(self):
        """Retained messages and sessions are there again after `start`."""
        self.process.terminate()
        self.process.wait()

    def listen(self, topic="#", **options):
        self.listeners.append(Listener(self.port, topic, **options))
        return self.listeners[-1]

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        for listener in self.listeners:
            listener.close()
        self.stop()


class Listener:
    """Its session outlasts a restart of the broker. `prepare` may set up the paho client, for TLS or a login."""

    def __init__(self, port, topic="#", delay_s=0.0, prepare=lambda client: None):
        self.messages = []
        subscribed = threading.Event()

        def keep(client, _, message):
            self.messages.append(message)
            if delay_s:
                time.sleep(delay_s)

        def subscribe(client, _, flags, *__):
            if not flags.session_present:
                client.subscribe(topic, 1)

        self.client = Client(CallbackAPIVersion.VERSION2, f"listener-{uuid.uuid4().hex[:8]}", clean_session=False)
        self.client.on_connect, self.client.on_message = subscribe, keep
        self.client.on_subscribe = lambda *_: subscribed.set()
        self.client.reconnect_delay_set(0.2, 0.2)
        prepare(self.client)
        self.client.connect("127.0.0.1", port)
        self.client.loop_start()
        assert subscribed.wait(30), "the listener could not subscribe"

    def payloads(self, topic):
        """All that came on one topic, oldest first: parsed if JSON, else bytes."""
        raw = [message.payload for message in self.messages[:] if message.topic == topic]
        return [json.loads(payload) if payload.startswith(b'{"') else payload for payload in raw]

    def last(self, topic):
        return next(reversed(self.payloads(topic)), None)

    def wait(self, topic, condition=lambda payload: True, timeout=60):
        """Wait until the newest payload on a topic meets a condition, and return it."""

        def met():
            payload = self.last(topic)
            return [payload] if payload is not None and condition(payload) else None

        return wait_for(met, timeout, lambda: f"{topic}, which last said {self.last(topic)}")[0]

    def publish(self, topic, payload, retain=False):
        text = json.dumps(payload) if isinstance(payload, dict) else payload
        self.client.publish(topic, text, 1, retain).wait_for_publish(30)

    def close(self):
        self.client.disconnect()
        self.client.loop_stop()

"""A real RabbitMQ from conda-forge, installed once outside the checkout. Run it in a network namespace of its own."""

import json
import os
import signal
import socket
import subprocess
from pathlib import Path

from helpers.broker import Listener, wait_for
from helpers.home_assistant import PREFIX as HOME_ASSISTANT

VERSION = "4.2.5"
PREFIX = HOME_ASSISTANT.with_name(f"rabbitmq-{VERSION}")
PORT = 1883
PASSWORD = "a password"
TOPICS = {"anything": ".*", "limited": r"^doorsill\..*"}  # by user


def install():
    if not (PREFIX / "ready").exists():
        create = ["micromamba", "create", "-qy", "-p", PREFIX, "-c", "conda-forge", f"rabbitmq-server={VERSION}"]
        subprocess.run(create, check=True)
        (PREFIX / "ready").touch()


class RabbitMq:
    url = f"mqtt://127.0.0.1:{PORT}"

    def __init__(self, folder):
        self._folder = Path(folder)
        self._folder.mkdir()
        everything = {"vhost": "/", "configure": ".*", "write": ".*", "read": ".*"}
        definitions = {
            "vhosts": [{"name": "/"}],
            "users": [{"name": user, "password": PASSWORD, "tags": []} for user in TOPICS],
            "permissions": [everything | {"user": user} for user in TOPICS],
            "topic_permissions": [
                {"user": user, "vhost": "/", "exchange": "amq.topic", "write": topics, "read": topics}
                for user, topics in TOPICS.items()
            ],
        }
        (self._folder / "definitions.json").write_text(json.dumps(definitions))
        (self._folder / "plugins").write_text("[rabbitmq_mqtt].\n")
        (self._folder / "rabbitmq.conf").write_text(f"load_definitions = {self._folder}/definitions.json\n")

    def listen(self, topic):
        return Listener(PORT, topic, prepare=lambda client: client.username_pw_set("anything", PASSWORD))

    def __enter__(self):
        environment = {
            "PATH": f"{PREFIX}/bin:{os.environ['PATH']}",
            "HOME": str(self._folder),
            "RABBITMQ_NODENAME": "rabbit@localhost",
            "RABBITMQ_CONFIG_FILE": str(self._folder / "rabbitmq.conf"),
            "RABBITMQ_ENABLED_PLUGINS_FILE": str(self._folder / "plugins"),
            "RABBITMQ_MNESIA_BASE": str(self._folder / "data"),
            "RABBITMQ_LOG_BASE": str(self._folder),
            "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS": "-start_epmd false",
        }
        with (self._folder / "log").open("w") as log:
            options = {"env": environment, "stdout": log, "stderr": log, "start_new_session": True}
            self._processes = [subprocess.Popen([PREFIX / "bin" / it], **options) for it in ("epmd", "rabbitmq-server")]
        wait_for(self._answers, 600, "RabbitMQ")
        return self

    def _answers(self):
        assert self._processes[-1].poll() is None, (self._folder / "log").read_text()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", PORT)) == 0

    def __exit__(self, *_):
        for process in self._processes:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()

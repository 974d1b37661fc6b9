"""Updates the image from the web server in `update_url`.

python -m web_update look      installs the server's bundle if it is newer, and has not been tried here
python -m web_update report    only writes the outcome for `health`, which a restart has wiped
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

import msgspec

from doorsill.errors import DoorsillError
from doorsill.files import write_atomically
from doorsill.station.board_health import UPDATE_OUTCOME, UpdateOutcome
from doorsill.web.update import MAX_BUNDLE_BYTES, SPARE_BYTES

# A server may be down for a night. More would hide a wrong address for longer; fewer would warn of nothing.
FAILURES_BEFORE_WARNING = 3
# A stalled download is given up after two minutes, and a slow one before the shop opens.
CURL_LIMITS = ("--connect-timeout", "30", "--speed-limit", "1000", "--speed-time", "120", "--max-time", "10800")
REFUSED_STATUS = 1  # of doorsill-update


class Release(NamedTuple):
    version: str
    build: str = ""  # when it was built, in digits that sort; so one version, rebuilt with Debian's fixes, is newer

    def is_newer_than(self, other: "Release") -> bool:
        return self._order() > other._order()

    def _order(self) -> tuple[list[int], bool, str, str]:
        """0.10 comes after 0.9, and 1.0rc1 before 1.0."""
        suffix = self.version.lstrip("0123456789.")
        numbers = [int(number) for number in re.findall(r"\d+", self.version.removesuffix(suffix))]
        return numbers, not suffix, suffix, self.build

    def __str__(self) -> str:
        return f"{self.version} (build {self.build})" if self.build else self.version


class Memory(msgspec.Struct):
    """What earlier looks at this address found."""

    url: str
    offered_version: str = ""
    offered_build: str = ""
    etag: str = ""  # with `modified`, it lets the server say that the bundle is still the same
    modified: str = ""
    failure: str = ""  # of the last look
    failures: int = 0  # in a row


class WebUpdate:
    def __init__(self, root: Path, url: str) -> None:
        self._root = root
        self._memory_file = root / "data/system/web-update.json"
        self._tried_file = root / "data/system/updates-tried"  # doorsill-update adds each release that it installs
        self._bundle = root / "data/system/download.raucb"
        self._running = Release(*(root / "boot/slot/release.txt").read_text().split())
        self._host = urlsplit(url).hostname  # the rest of the address may hold a token
        self._memory = Memory(url)
        try:
            stored = msgspec.json.decode(self._memory_file.read_bytes(), type=Memory)
        except (FileNotFoundError, msgspec.DecodeError):
            return
        if stored.url == url:
            self._memory = stored

    def look(self) -> None:
        memory = self._memory
        try:
            self._fetch()
            memory.failure = ""
            memory.failures = 0
        except DoorsillError as error:
            memory.failure = str(error)
            memory.failures += 1
        write_atomically(self._memory_file, msgspec.json.encode(memory))
        if not memory.failure and self._is_wanted():
            self._tell(self._outcome())
            if subprocess.run(["doorsill-update", self._bundle]).returncode != REFUSED_STATUS:
                return  # the board is restarting, and the trial has the last word
            with self._tried_file.open("a") as tried:
                print(*self._offered(), file=tried)
        self.report()

    def report(self) -> None:
        self._bundle.unlink(missing_ok=True)
        self._tell(self._outcome())

    def _fetch(self) -> None:
        """Leaves the bundle on the card and notes its release, unless the server says that it has not changed."""
        memory = self._memory
        room_bytes = min(shutil.disk_usage(self._bundle.parent).free - SPARE_BYTES, MAX_BUNDLE_BYTES)
        command = ["curl", "--disable", "--fail", "--silent", "--show-error", "--location", "--globoff", *CURL_LIMITS]
        command += ["--proto", "=http,https", "--max-filesize", str(max(room_bytes, 1))]
        command += ["--write-out", "%{stderr}%{http_code}\n%header{etag}\n%header{last-modified}"]
        if not self._is_wanted():  # or else a power cut stopped its installation, and it is needed again
            # curl leaves out a header that has no value.
            command += ["--header", f"If-None-Match:{memory.etag}", "--header", f"If-Modified-Since:{memory.modified}"]
        with self._bundle.open("wb") as bundle:
            user = "nobody" if os.geteuid() == 0 else None  # nothing from the server is trusted yet
            done = subprocess.run([*command, "--url", memory.url], stdout=bundle, stderr=subprocess.PIPE, user=user)
        answer = done.stderr.decode(errors="replace").split("\n")
        if done.returncode:
            raise DoorsillError(re.sub(r"^curl: \(\d+\) ", "", answer[0])[:200])
        status, etag, modified = answer[-3:]
        if status != "304":
            memory.offered_version, memory.offered_build = self._signed_release()
            memory.etag = etag
            memory.modified = modified

    def _signed_release(self) -> Release:
        settings = self._root / "etc/rauc/system.conf"
        command = ["rauc", f"--conf={settings}", "info", "--output-format=json", str(self._bundle)]
        done = subprocess.run(command, capture_output=True)
        if done.returncode:
            raise DoorsillError("the file is not a whole bundle with this image's signature")
        manifest = msgspec.json.decode(done.stdout)
        return Release(manifest["version"] or "0", manifest["build"] or "")

    def _offered(self) -> Release:
        return Release(self._memory.offered_version, self._memory.offered_build)

    def _was_tried(self) -> bool:
        lines = self._tried_file.read_text().splitlines() if self._tried_file.exists() else []
        return " ".join(self._offered()).split() in map(str.split, lines)

    def _is_wanted(self) -> bool:
        return self._offered().is_newer_than(self._running) and not self._was_tried()

    def _outcome(self) -> UpdateOutcome:
        memory = self._memory
        offered = self._offered()
        is_newer = offered.is_newer_than(self._running)
        if is_newer and self._was_tried():
            text = f"The update to {offered} from {self._host} failed, and is not tried again; publish a newer one."
            return UpdateOutcome(text, is_problem=True)
        if memory.failure:
            text = f"No update could be taken from {self._host}: {memory.failure.rstrip('.')}."
            return UpdateOutcome(text, is_problem=memory.failures >= FAILURES_BEFORE_WARNING)
        if not offered.version:
            return UpdateOutcome(f"The first look for an update at {self._host} is tonight.")
        if is_newer:
            return UpdateOutcome(f"The update to {offered} from {self._host} is not installed yet.")
        if offered != self._running:
            return UpdateOutcome(f"{self._host} offers {offered}, which is older than this system and is not taken.")
        if self._was_tried():
            return UpdateOutcome(f"Installed {offered}, the newest at {self._host}.")
        return UpdateOutcome(f"Running {offered}, the newest at {self._host}.")

    def _tell(self, outcome: UpdateOutcome) -> None:
        print(outcome.text)
        path = self._root / UPDATE_OUTCOME.relative_to("/")
        draft = path.with_suffix(".new")
        draft.write_bytes(msgspec.json.encode(outcome))
        draft.replace(path)


def main(action: str, root: Path = Path("/")) -> None:
    if url := (root / "etc/doorsill-update-url").read_text():
        update = WebUpdate(root, url)
        {"look": update.look, "report": update.report}[action]()


if __name__ == "__main__":
    main(sys.argv[1])

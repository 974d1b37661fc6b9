"""Prints what a build holds, as CycloneDX: python board/list_components.py NAME VERSION TREE [DPKG_STATUS...].

TREE has /opt/doorsill. Of two entries for one Debian package, the later is kept.
"""

import json
import sys
import uuid
from collections.abc import Iterator
from datetime import datetime, timezone
from email import message_from_string
from importlib.metadata import distributions
from pathlib import Path
from typing import Any
from urllib.parse import quote

Component = dict[str, Any]


def component(kind: str, name: str, version: str, qualifiers: str = "", licence: str | None = None) -> Component:
    url = f"pkg:{kind}/{quote(name)}@{quote(version, safe=':')}{qualifiers}"
    named = {"licenses": [{"license": {"name": licence}}]} if licence else {}
    return {"type": "library", "bom-ref": url, "name": name, "version": version, "purl": url, **named}


def python_itself(tree: Path) -> Iterator[Component]:
    for index in sorted(tree.glob("opt/doorsill/licences/*/index.json")):
        package = json.loads(index.read_bytes())
        qualifiers = f"?build={package['build']}&channel=conda-forge&subdir={package['subdir']}"
        yield component("conda", package["name"], package["version"], qualifiers, package.get("license"))


def python_libraries(tree: Path) -> Iterator[Component]:
    folders = [str(folder) for folder in tree.glob("opt/doorsill/lib/python3.??/site-packages")]
    for library in sorted(distributions(path=folders), key=lambda library: library.name):
        if library.name != "doorsill":  # which is the subject of the list
            stated = library.metadata.get_all("License-Expression") or library.metadata.get_all("License") or [""]
            licence = stated[0] if "\n" not in stated[0] else None  # some give its whole text
            yield component("pypi", library.name.lower().replace("_", "-"), library.version, licence=licence)


def debian_packages(status_files: list[Path]) -> Iterator[Component]:
    paragraphs = (text for file in status_files for text in file.read_text().split("\n\n") if text.strip())
    packages = {package["Package"]: package for package in map(message_from_string, paragraphs)}
    for name, package in sorted(packages.items()):
        qualifiers = f"?arch={package['Architecture']}&distro=debian-13"
        if source := package["Source"]:  # security advisories go by it
            qualifiers += f"&upstream={quote(source.split()[0])}"
        yield component("deb/debian", name, package["Version"], qualifiers)


def main(name: str, version: str, tree: str, *status_files: str) -> None:
    listing = {
        "bomFormat": "CycloneDX",
        "specVersion": "1.5",
        "serialNumber": uuid.uuid4().urn,
        "version": 1,
        "metadata": {
            "timestamp": datetime.now(timezone.utc).isoformat(timespec="seconds"),
            "component": {"type": "application", "name": name, "version": version},
        },
        "components": [
            *python_itself(Path(tree)),
            *python_libraries(Path(tree)),
            *debian_packages([Path(file) for file in status_files]),
        ],
    }
    print(json.dumps(listing, indent=1))


if __name__ == "__main__":
    main(*sys.argv[1:])

"""Back up and Restore."""

import logging
import shutil
import tempfile
import threading
from collections.abc import Generator
from datetime import datetime
from http import HTTPStatus
from pathlib import Path
from typing import IO

from msgspec import Struct

from doorsill.station.backup import MAX_BYTES, SPARE_BYTES, read_backup, write_backup
from doorsill.station.commands import Commands
from doorsill.station.process import scratch_folder
from doorsill.station.restore import RestoreOptions
from doorsill.web.messages import CHUNK_BYTES, Refusal, Request, Response, Routes, download, json_response
from doorsill.web.role import RolePage

log = logging.getLogger(__name__)


class _Query(Struct, forbid_unknown_fields=True):
    passwords: bool = False


def _chunks(file: IO[bytes]) -> Generator[bytes, None, None]:
    with file:
        file.seek(0)
        yield from iter(lambda: file.read(CHUNK_BYTES), b"")


def routes(commands: Commands, role_page: RolePage) -> Routes:
    state_dir = commands.ledger_path.parent
    one_at_a_time = threading.Lock()  # each takes the room of a ledger

    def back_up(request: Request) -> Response:
        passwords = request.parameters(_Query).passwords
        config = commands.config()
        with one_at_a_time, scratch_folder(state_dir) as scratch:
            commands.save()
            file = tempfile.TemporaryFile(dir=state_dir)  # noqa: SIM115 (it is closed once it is sent)
            write_backup(file, config, commands.role, role_page.further_doors(), passwords, scratch)
        log.info("The page took a backup, %s passwords", "with" if passwords else "without")
        name = f"doorsill-backup-{config.id}-{datetime.now(config.calendar.zone):%Y-%m-%d}.zip"
        return download(name, "application/zip", _chunks(file))

    def restore(request: Request) -> Response:
        options = request.parameters(RestoreOptions)
        chunks = request.chunks(MAX_BYTES)
        with one_at_a_time, scratch_folder(state_dir) as scratch:
            if shutil.disk_usage(scratch).free < request.unread_bytes + SPARE_BYTES:
                raise Refusal(HTTPStatus.INSUFFICIENT_STORAGE, "The card has no room for this backup")
            upload = Path(scratch, "upload")
            with upload.open("wb") as file:
                file.writelines(chunks)
            return json_response(role_page.restore(commands, read_backup(upload, scratch), options))

    return {"GET /api/backup.zip": back_up, "POST /api/restore": restore}

"""Takes an update on the image. The system checks its signature and installs it; this process has no such rights."""

import os
import shutil
import threading
from http import HTTPStatus
from pathlib import Path

import doorsill
from doorsill.errors import DoorsillError
from doorsill.files import read_or_empty
from doorsill.station.board_health import update_outcome
from doorsill.web.messages import Refusal, Request, Response, Routes, json_response

MAX_BUNDLE_BYTES = 1 << 30
SPARE_BYTES = 100 << 20  # left for the ledger


class _Inbox:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._bundle = folder / "update.raucb"
        self._status = folder / "status"
        self._receiving = threading.Lock()

    def describe(self, _: Request) -> Response:
        message = read_or_empty(self._status).decode().strip()
        busy = self._receiving.locked() or self._bundle.exists()
        from_web = update_outcome().text
        return json_response({"version": doorsill.__version__, "message": message, "from_web": from_web, "busy": busy})

    def receive(self, request: Request) -> Response:
        chunks = request.chunks(MAX_BUNDLE_BYTES)
        if not request.unread_bytes:
            raise DoorsillError("That file is empty; choose the .raucb file")
        if self._bundle.exists() or not self._receiving.acquire(blocking=False):
            raise Refusal(HTTPStatus.CONFLICT, "Another update is under way; wait for it to finish")
        part = self._folder / "upload.part"
        try:
            with part.open("wb") as file:
                if shutil.disk_usage(self._folder).free < request.unread_bytes + SPARE_BYTES:
                    raise Refusal(HTTPStatus.INSUFFICIENT_STORAGE, "The card has no room for this update")
                file.writelines(chunks)
                file.flush()
                os.fsync(file.fileno())
            self._status.unlink(missing_ok=True)
            part.replace(self._bundle)
        finally:
            part.unlink(missing_ok=True)
            self._receiving.release()
        return Response()


def routes() -> Routes:
    folder = os.environ.get("DOORSILL_UPDATE_DIR")
    if not folder:
        return {"GET /api/update": lambda _: json_response(None)}
    inbox = _Inbox(Path(folder))
    return {"GET /api/update": inbox.describe, "PUT /api/update": inbox.receive, "POST /api/update": inbox.receive}

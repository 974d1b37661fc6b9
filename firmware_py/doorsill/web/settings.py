"""Reading and saving the settings, and testing a broker or a push before it is saved."""

import msgspec
from msgspec import Struct

from doorsill.config.editable import editable_part, revision_of, with_edits
from doorsill.config.file import SEE_THE_MANUAL
from doorsill.errors import DoorsillError
from doorsill.mqtt.broker_test import try_broker
from doorsill.station.commands import Commands
from doorsill.station.push.post import post_test
from doorsill.web.broker_files import KEYS, FileKey, offered_files
from doorsill.web.messages import Request, Response, Routes, acting, json_response


class _Extras(Struct):
    """What a save may hold beside the settings."""

    revision: str | None = None  # of the settings that it was made from
    before: dict[str, object] | None = None  # what its keys held then
    broker_files: dict[FileKey, str] = {}  # the text of each, or "" to remove it


def _split(request: Request) -> tuple[dict[str, object], _Extras]:
    edits = request.json(dict[str, object])
    extras = {key: edits.pop(key) for key in _Extras.__struct_fields__ if key in edits}
    try:
        return edits, msgspec.convert(extras, _Extras)
    except msgspec.ValidationError as error:
        raise DoorsillError(f"The request is malformed: {error}") from None


def routes(commands: Commands) -> Routes:
    role = commands.role

    def read(_: Request) -> Response:
        config = commands.config()
        extras = {
            "revision": revision_of(config, role),
            "has_push_headers": [receiver.url for receiver in config.push if receiver.headers],
            "has_broker_password": bool(config.mqtt.password),
            "has_broker_files": [key for key in KEYS if getattr(config.mqtt, key)],
        }
        return json_response(editable_part(config, role) | extras)

    def save(request: Request) -> None:
        edits, extras = _split(request)
        try:
            with offered_files(commands, extras.broker_files) as paths:
                commands.change_settings(edits, extras.revision, paths, extras.before)
        except DoorsillError as error:
            reason = str(error).removeprefix(f"{commands.config_path}: ").removesuffix(SEE_THE_MANUAL)
            error.args = (f"Not saved: {reason}",)
            raise

    def test_broker(request: Request) -> None:
        mqtt, extras = _split(request)
        with offered_files(commands, extras.broker_files) as paths:
            config = with_edits(commands.config(), {"mqtt": mqtt}, role, paths)
            try_broker(config, config.id, role)

    def test_push(request: Request) -> None:
        config = with_edits(commands.config(), {"push": [request.json(dict[str, object])]}, role)
        post_test(config, config.push[0])

    return {
        "GET /api/settings": read,
        "POST /api/settings": acting(save),
        "POST /api/test-broker": acting(test_broker),
        "POST /api/test-push": acting(test_push),
    }

"""Makes a station the device that a backup was made of. No total falls, and restoring twice changes nothing."""

import contextlib
import sqlite3
import ssl
from functools import partial
from pathlib import Path
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from doorsill.config.editable import with_edits
from doorsill.config.labels import with_keys
from doorsill.config.schema import Config, MqttConfig, PushConfig, WebConfig
from doorsill.errors import DoorsillError
from doorsill.files import read_or_empty, write_private
from doorsill.ledger import restoring
from doorsill.ledger.database import open_file
from doorsill.ledger.ledger import Ledger
from doorsill.ledger.merging import join_lines, take_from_backup
from doorsill.station.backup import PAGE_PASSWORD, PAGE_SECRETS, Backup, SettingsBackup, WholeBackup, pem_blocks
from doorsill.station.station import Station
from doorsill.uris import is_device

Table = TypeVar("Table", MqttConfig, WebConfig)

ROLES = {"appliance": "an appliance", "site": "an aggregator"}
ACCESS_STAYS = "Privacy and access stay as they are now, and differ from the backup's. To take those too, ask for that."


class RestoreOptions(Struct, frozen=True, forbid_unknown_fields=True):
    access: bool = False  # the owner agrees to go back to the backup's privacy and access
    shared: bool = False  # only the settings that devices share


def restore(station: Station, backup: Backup, options: RestoreOptions, names_files: bool) -> list[str]:
    """Restore from any thread, and return what is left for the owner to do."""
    settings = station.settings
    call = station.loop.call
    current = call(settings.in_file)
    if isinstance(backup, SettingsBackup):
        edits = {key: it for key, it in backup.edits.items() if not options.shared or key in ("mqtt", "timezone")}
        call(partial(_change_settings, station, current, with_edits(current, edits, settings.role)))
        return ["This older kind of backup holds no id, name, totals or history, so those are as they were."]
    if backup.role != settings.role and not options.shared:
        raise DoorsillError(f"that is a backup of {ROLES[backup.role]}, and this is {ROLES[settings.role]}")
    remarks: list[str] = []
    is_new_card = options.shared or call(partial(restoring.is_new_card, station.ledger, backup.state))
    secrets = {name: backup.files[name] for name in PAGE_SECRETS if name in backup.files}
    if not options.access and (options.shared or not is_new_card or Path(current.state_dir, PAGE_PASSWORD).exists()):
        if any(content != read_or_empty(Path(current.state_dir, name)) for name, content in secrets.items()):
            remarks.append(ACCESS_STAYS)
        secrets = {}
    wanted = _settings_for(backup, current, options, PAGE_PASSWORD in secrets, names_files, remarks)
    if not options.access and (guarded := _with_access_of(current, wanted, is_new_card)) != wanted:
        wanted = guarded
        remarks.append(ACCESS_STAYS)
    if options.shared:
        call(partial(_change_settings, station, current, _with_shared(current, wanted)))
        secrets.pop("web/device.pem", None)
    else:
        call(partial(settings.check, wanted))
        _merge(station, backup, wanted, is_new_card)
    for name, content in secrets.items():
        write_private(Path(current.state_dir) / name, content)
    return [*dict.fromkeys(remarks)]


def _merge(station: Station, backup: WholeBackup, wanted: Config, is_new_card: bool) -> None:
    ledger = station.ledger
    call = station.loop.call

    def become(database: sqlite3.Connection) -> None:
        """In one turn of the loop, so that nothing is published under the restored id before its totals are here."""
        station.producer.stop(is_final=False)
        try:
            station.recorder.remember_heat()
            station.recorder.save_all()
            _check_disk(ledger)
            if wanted.id != station.settings.config.id:
                station.use_id(wanted.id)
                restoring.deliver_again(ledger)
            take_from_backup(ledger, backup.state)
            station.count_as(wanted.id)
            restoring.take_backlog(ledger, database, backup.state)
            if is_new_card:
                restoring.take_place(ledger, database)
            restoring.take_coordinates(ledger, database)
            station.settings.change(station.settings.in_file(), with_keys(wanted, backup.state.books.labels), wanted.id)
        finally:
            station.recall()
            station.configure()

    def take(piece: restoring.Piece) -> None:
        piece(ledger)
        ledger.commit()
        _check_disk(ledger)

    with contextlib.closing(open_file(backup.ledger_path, "ro")) as database:
        call(partial(join_lines, ledger, backup.state))
        call(station.use_keys)
        # The history comes first, since a space that has none would be given its lines'.
        for piece in restoring.history_pieces(database):
            call(partial(take, piece))
        call(partial(become, database))


def _change_settings(station: Station, current: Config, wanted: Config) -> None:
    station.settings.change(current, wanted, station.settings.config.id)
    station.configure()


def _check_disk(ledger: Ledger) -> None:
    if ledger.failure:
        raise DoorsillError(f"{ledger.path} cannot be written ({ledger.failure}); check the disk, and restore again")


def _with_access_of(current: Config, wanted: Config, is_new_card: bool) -> Config:
    """`wanted`, with the present privacy and access. A new card has none to keep, except Counts only."""
    if is_new_card:
        return replace(wanted, counts_only=wanted.counts_only or current.counts_only)
    public = {space.name for space in current.space if space.public}
    return replace(
        wanted,
        counts_only=current.counts_only,
        occupancy=replace(wanted.occupancy, public=current.occupancy.public),
        space=tuple(replace(space, public=space.public and space.name in public) for space in wanted.space),
        web=current.web,
        modbus=current.modbus,
        bacnet=current.bacnet,
        push=current.push,
    )


def _with_shared(current: Config, wanted: Config) -> Config:
    """`current`, with the shared settings of `wanted`. A login of its own at the same broker is kept."""
    mqtt = wanted.mqtt
    own = current.mqtt
    if own.url == mqtt.url and (own.username or own.certificate):
        mqtt = replace(mqtt, username=own.username, password=own.password, certificate=own.certificate, key=own.key)
    return replace(
        current,
        timezone=wanted.timezone,
        day_starts_at=wanted.day_starts_at,
        counts_only=wanted.counts_only,
        occupancy=replace(current.occupancy, hours=wanted.occupancy.hours, reset_at=wanted.occupancy.reset_at),
        mqtt=mqtt,
        push=wanted.push,
    )


def _settings_for(
    backup: WholeBackup,
    current: Config,
    options: RestoreOptions,
    gets_password: bool,
    names_files: bool,
    remarks: list[str],
) -> Config:
    """The backup's settings, except for what must stay as it is on this card. `remarks` is told of each."""
    config = backup.config
    folder = Path(current.state_dir) / "tls"
    mqtt = _with_files(config.mqtt, "mqtt", backup, current.mqtt, folder, remarks)
    is_same_login = (mqtt.url, mqtt.username) == (current.mqtt.url, current.mqtt.username)
    is_own_broker = mqtt.address[0] == "127.0.0.1"  # on the image, each card makes its own password for that
    if is_same_login and current.mqtt.password and (is_own_broker or not (backup.has_passwords and options.access)):
        mqtt = replace(mqtt, password=current.mqtt.password)
    elif mqtt.username and not backup.has_passwords:
        remarks.append("It holds no passwords, so type the broker's again.")
    config = replace(config, push=tuple(_receiver_for(it, current, names_files) for it in config.push))
    if not backup.has_passwords and any(not receiver.headers for receiver in config.push):
        remarks.append("It holds no passwords, so type any headers of its pushes again.")
    if options.shared:
        return replace(config, mqtt=mqtt)
    web = _with_files(config.web, "web", backup, current.web, folder, remarks)
    source = config.source
    appliances = config.appliance
    has_page_password = gets_password or Path(current.state_dir, PAGE_PASSWORD).exists()
    if (web.listen, web.https) != (current.web.listen, current.web.https) and not (names_files and has_page_password):
        remarks.append(f"The page stays at its present address; the backup's was {web.listen or 'none'}.")
        web = replace(web, listen=current.web.listen, https=current.web.https)
    if not names_files:
        if (config.modbus, config.bacnet) != (current.modbus, current.bacnet):
            remarks.append("[modbus] and [bacnet] differ from the backup's, and stay, since only the file sets them.")
            config = replace(config, modbus=current.modbus, bacnet=current.bacnet)
        if not is_device(source.uri) and source.uri != current.source.uri:
            remarks.append(f"The source stays {current.source.uri}, since the page cannot name a recording.")
            source = replace(source, uri=current.source.uri, loop=current.source.loop, speed=current.source.speed)
        recordings = {appliance.id: appliance.recording for appliance in current.appliance}
        appliances = tuple(replace(it, recording=recordings.get(it.id, "")) for it in appliances)
    return replace(config, state_dir=current.state_dir, source=source, mqtt=mqtt, web=web, appliance=appliances)


def _receiver_for(receiver: PushConfig, current: Config, names_files: bool) -> PushConfig:
    same = next((it for it in current.push if it.url == receiver.url), PushConfig(receiver.url))
    return replace(receiver, headers=receiver.headers or same.headers, ca=receiver.ca if names_files else same.ca)


def _with_files(
    table: Table, name: str, backup: WholeBackup, current: Table, folder: Path, remarks: list[str]
) -> Table:
    """Point a table at the backup's PEM files: at their old paths if this card has them, or else at copies."""
    paths = {key: "" for key in ("ca", "certificate", "key") if getattr(table, key, "")}
    for key in paths:
        old_path = getattr(table, key)
        content = backup.files.get(f"{name}-{key}.pem")
        if content and content != pem_blocks(old_path, backup.has_passwords):
            paths[key] = str(folder / f"{name}-{key}.pem")
            write_private(Path(paths[key]), content)
        elif content:
            paths[key] = old_path
    if certificate := paths.get("certificate"):
        candidates = (paths.get("key", ""), table.key, table.certificate, current.key, current.certificate)
        key_path = next((path for path in candidates if _is_pair(certificate, path)), None)
        if key_path is None:
            remarks.append(f"The [{name}] certificate is left out, since its key is only in a backup with passwords.")
            paths |= {"certificate": "", "key": ""}
        else:
            paths["key"] = key_path
    return replace(table, **paths)


def _is_pair(certificate_path: str, key_path: str) -> bool:
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_cert_chain(certificate_path, key_path or None, password="")
    except OSError:
        return False
    return True

"""Home Assistant's device discovery."""

import re
from collections.abc import Mapping

import msgspec

import doorsill
from doorsill.config.schema import Config, OccupancyConfig, Role
from doorsill.mqtt.payloads import TRUSTED_S
from doorsill.mqtt.topics import topic
from doorsill.results import MAX_OCCUPANCY

_Components = dict[str, dict[str, object]]

PAUSE_S = 1800


def _slug(name: str) -> str:
    """Escape what Home Assistant does not allow in an id, so that different names stay different."""
    return re.sub(r"[^A-Za-z0-9-]", lambda match: f"_{ord(match[0]):x}_", name)


def discovery_topic(station_id: str, config: Config) -> str:
    return f"{config.mqtt.discovery_prefix}/device/{_slug(station_id)}/config"


def _components(station_id: str, role: Role, config: Config) -> _Components:
    running = {"topic": topic(station_id, "status")}
    counting = {
        "topic": topic(station_id, "health"),
        "value_template": "{{ 'online' if value_json.counting else 'offline' }}",
    }
    found: _Components = {}

    def add(key: str, platform: str, name: str, *availability: dict[str, str], **more: object) -> None:
        found[key] = {
            "p": platform,
            "name": name,
            "unique_id": f"doorsill_{_slug(station_id)}_{key}",
            "availability": [running, *availability],
            "availability_mode": "all",
            **more,
        }

    def reads(field: str, *levels: str) -> dict[str, str]:
        template = f"{{{{ value_json[{field!r}] if value_json is defined else None }}}}"  # a removed topic is empty
        return {"state_topic": topic(station_id, *levels), "value_template": template}

    def sends(command: str) -> dict[str, str]:
        return {"command_topic": topic(station_id, "command", command)}

    people = {"unit_of_measurement": "people", "suggested_display_precision": 0}
    level = {"state_class": "measurement", "icon": "mdi:account-group"} | people
    for line in config.line:
        for direction, icon in (("in", "mdi:login"), ("out", "mdi:logout")):
            total = {"state_class": "total_increasing", "icon": icon} | people | reads(direction, "line", line.name)
            add(
                f"line_{_slug(line.key or line.name)}_{direction}",
                "sensor",
                f"{line.name} {direction}",
                counting,
                **total,
            )
    for zone in config.zone:
        key = f"zone_{_slug(zone.key or zone.name)}"
        where = ("zone", zone.name)
        duration = {"device_class": "duration", "unit_of_measurement": "s", "state_class": "measurement"}
        add(f"{key}_count", "sensor", f"{zone.name} people", counting, **level | reads("count", *where))
        add(f"{key}_dwell", "sensor", f"{zone.name} longest stay", counting, **duration | reads("dwell_s", *where))

    def add_space(key: str, name: str, settings: OccupancyConfig, *where: str) -> None:
        certain = {
            "topic": topic(station_id, *where),
            "value_template": "{{ 'online' if value_json is defined and not value_json.uncertain else 'offline' }}",
        }

        def flag(field: str) -> dict[str, str]:
            template = f"{{{{ 'ON' if value_json is defined and value_json.get({field!r}) else 'OFF' }}}}"
            return {"state_topic": topic(station_id, *where), "value_template": template}

        add(key, "sensor", f"{name} count" if name else "Occupancy", certain, **level | reads("count", *where))
        occupied = {"device_class": "occupancy"} | flag("occupied")
        add(f"{key}_occupied", "binary_sensor", f"{name} occupied" if name else "Occupied", certain, **occupied)
        if settings.capacity:
            full = {"icon": "mdi:account-multiple-remove"} | flag("full")
            add(f"{key}_full", "binary_sensor", f"{name} full" if name else "Full", certain, **full)

    add_space("occupancy", "", config.occupancy, "occupancy")
    for space in config.space:
        add_space(f"space_{_slug(space.key or space.name)}", space.name, space, "space", space.name)

    add("health", "sensor", "Health", entity_category="diagnostic", expire_after=TRUSTED_S, **reads("state", "health"))
    trouble: dict[str, object] = {
        "device_class": "problem",
        "entity_category": "diagnostic",
        "state_topic": topic(station_id, "health"),
    }
    trouble["expire_after"] = TRUSTED_S
    trouble["value_template"] = "{{ 'ON' if value_json.problems else 'OFF' }}"
    trouble["json_attributes_topic"] = topic(station_id, "health")
    trouble["json_attributes_template"] = "{{ {'problems': value_json.problems} | tojson }}"
    add("problem", "binary_sensor", "Problem", **trouble)

    number = {"min": 0, "max": MAX_OCCUPANCY, "mode": "box", "entity_category": "config"}
    add("set_occupancy", "number", "Set occupancy", **number | reads("count", "occupancy") | sends("occupancy"))
    pause = {"state_topic": topic(station_id, "health"), "payload_on": str(PAUSE_S), "payload_off": "0"}
    pause["value_template"] = f"{{{{ {PAUSE_S} if value_json.state == 'paused' else 0 }}}}"
    add("pause", "switch", "Pause", icon="mdi:pause", **pause | sends("pause"))
    if role == "appliance":
        add("relearn", "button", "Relearn the room", entity_category="config", **sends("relearn"))
    return found


def platforms(station_id: str, role: Role, config: Config) -> dict[str, str]:
    return {key: str(part["p"]) for key, part in _components(station_id, role, config).items()}


def discovery(station_id: str, role: Role, config: Config, earlier_platforms: Mapping[str, str] = {}) -> bytes:
    # Home Assistant removes a part only when told its bare platform.
    removed: _Components = {key: {"p": platform} for key, platform in earlier_platforms.items()}
    parts = removed | _components(station_id, role, config)
    software = {"sw_version": doorsill.__version__}
    device = {"identifiers": [f"doorsill_{station_id}"], "name": config.name or station_id, "model": f"doorsill {role}"}
    return msgspec.json.encode(
        {"dev": device | software, "o": {"name": "doorsill"} | software, "cmps": parts, "qos": 1}
    )

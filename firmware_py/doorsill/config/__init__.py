"""The configuration of an appliance or a site."""

from doorsill.config.file import MAX_FILE_BYTES, Check, edit, load, role_of
from doorsill.config.schema import (
    MAX_APPLIANCES,
    MAX_SHAPES,
    ApplianceConfig,
    AreaConfig,
    Config,
    FusionConfig,
    LineConfig,
    MqttConfig,
    Role,
    SourceConfig,
    WebConfig,
)

__all__ = [
    "MAX_APPLIANCES",
    "MAX_FILE_BYTES",
    "MAX_SHAPES",
    "ApplianceConfig",
    "AreaConfig",
    "Check",
    "Config",
    "FusionConfig",
    "LineConfig",
    "MqttConfig",
    "Role",
    "SourceConfig",
    "WebConfig",
    "edit",
    "load",
    "role_of",
]

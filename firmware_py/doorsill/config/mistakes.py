"""Says in plain words what the schema has found wrong with a setting."""

import re
from collections.abc import Mapping

_KINDS = {
    "float": "a number",
    "int": "a whole number",
    "bool": "true or false",
    "str": "text in quotes",
    "array": "a list in square brackets",
    "object": "a table",
}
_RULES = {
    r"Expected `\w+` <= (\S+?)(?:\.0)?": r"must be at most \1",
    r"Expected `\w+` >= (\S+?)(?:\.0)?": r"must be at least \1",
    r"Expected `str` of length <= (\d+)": r"may have at most \1 characters",
    r"Expected `array` of length <= (\d+)": r"may have at most \1 entries",
    r"Expected `\w+` of length >= 1": r"must not be empty",
    r"Expected `array` of length >= (\d+)": r"must have at least \1 entries",
    r"Expected `array` of length (\d+)(?:, got \d+)?": r"must have \1 entries",
    r"Expected `str` matching regex .*": r"has a character that cannot be used there",
}


def in_plain_words(message: str, written: Mapping[str, object]) -> str:
    """Reword msgspec's `message` about the settings that are `written`."""
    reason, _, path = message.removesuffix("`").rpartition(" - at `$.")
    if " - at `$." not in message:
        reason = message
        path = ""
    subject = _subject(path, written)
    for pattern, rule in _RULES.items():
        if match := re.fullmatch(pattern, reason):
            return f"{subject} {match.expand(rule)}"
    if (match := re.match(r"Expected `(\w+)", reason)) and match[1] in _KINDS:
        return f"{subject} must be {_KINDS[match[1]]}"
    reason = reason.replace("Object contains unknown field", "unknown key")
    reason = reason.replace("Object missing required field", "missing key")
    return f"{reason} in {subject}" if path else reason


def _subject(path: str, written: Mapping[str, object]) -> str:
    """Name the setting at fault. An entry of a list goes by its name, or else by its number from 1."""
    key = re.sub(r"\[[^]]*]", "", path)
    match = re.match(r"(\w+)\[(\d+)]", path)
    if not (match and isinstance(entries := written.get(match[1]), list | tuple)):
        return f"`{key}`"
    index = int(match[2])
    entry = entries[index]
    name = entry.get("name", entry.get("id")) if isinstance(entry, Mapping) else None
    owner = f"{match[1]} {name[:64]!r}" if name and isinstance(name, str) else f"{match[1]} number {index + 1}"
    inner_key = key.partition(".")[2]
    return f"`{inner_key}` of {owner}" if inner_key else owner

"""Makes the comments above a table's heading stay with that table while a file is edited.

To tomlkit they are the end of the table before, so they would go when that one does, and a new one would come between.
"""

import re
import secrets

_BREAK = secrets.token_hex(8)  # stands for a line break, and is in no file


def fold_comments(text: str) -> str:
    """Move the comments above each heading to the end of the heading's own line."""
    lines: list[str] = []
    for line in text.split("\n"):
        if line.lstrip().startswith("[") and (first := _first_comment_above(lines)) < len(lines):
            line = _BREAK.join([f"{line} #", *lines[first:]])
            del lines[first:]
        lines.append(line)
    return "\n".join(lines)


def unfold_comments(text: str) -> str:
    def unfold(match: re.Match[str]) -> str:
        return "\n".join([*match[2].split(_BREAK), match[1]])

    return re.sub(rf"^(.*?) #{_BREAK}(.*)$", unfold, text, flags=re.MULTILINE)


def _first_comment_above(lines: list[str]) -> int:
    """Where the heading's comments begin. Those that follow a key directly, or open the file, are not its own."""
    first = len(lines)
    while first and lines[first - 1].lstrip()[:1] in ("#", ""):
        first -= 1
    blanks = [index for index in range(first, len(lines)) if not lines[index].strip()]
    first = blanks[0] if blanks else first
    while first < len(lines) and not lines[first].strip():
        first += 1
    return first

"""Where the recordings, paths and bodies are kept. They are other people's, so they are not in this repository."""

from pathlib import Path

SHARED = Path(__file__).resolve().parents[2] / "shared"

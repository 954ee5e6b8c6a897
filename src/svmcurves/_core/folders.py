"""Whether a folder takes new files."""

import uuid
from pathlib import Path


def draft_in(folder: Path) -> Path:
    return folder / f".{uuid.uuid4().hex}.tmp"


def probe(folder: Path) -> None:
    """Raises OSError unless a file can be made there. In a protected folder on Windows, `tempfile` hangs."""
    draft = draft_in(folder)
    draft.touch(exist_ok=False)
    draft.unlink()

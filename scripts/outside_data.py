"""Where the scripts find real data, none of which is in the repository."""

import os
from pathlib import Path


def data_file(name: str) -> Path:
    path = Path(os.environ.get("FASTVB_SHARED", ""), "data", name)
    if not path.is_file():
        raise SystemExit(f"Set FASTVB_SHARED to the folder that holds data/{name}.")
    return path

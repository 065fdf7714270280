"""Where the scripts and the tests find real data, none of which is in the repository."""

import os
from pathlib import Path


def shared_folder() -> Path | None:
    """FASTVB_SHARED, or else the folder `shared` beside the repository if there is one."""
    named = os.environ.get("FASTVB_SHARED")
    if named:
        return Path(named)
    beside = Path(__file__).resolve().parents[2] / "shared"
    return beside if beside.is_dir() else None


def data_file(name: str) -> Path:
    path = (shared_folder() or Path()) / "data" / name
    if not path.is_file():
        raise SystemExit(f"Set FASTVB_SHARED to the folder that holds data/{name}.")
    return path

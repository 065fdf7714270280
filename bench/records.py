"""A measurement, and the JSON file that holds a run's measurements with the machine's details."""

import json
import math
import os
import platform
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path
from typing import Any

from bench.measuring import CAN_PIN

PACKAGES = "numba", "llvmlite", "numpy", "scipy", "h5py", "pandas", "jax", "numpyro", "psytrack"


@dataclass(frozen=True)
class Record:
    """`unit` is "s", or "times" for a ratio. The bounds are its target, if it has one."""

    name: str
    value: float
    unit: str = "s"
    details: dict[str, float] = field(default_factory=dict)
    at_least: float | None = None
    at_most: float | None = None

    def amount(self, value: float | None = None) -> str:
        value = self.value if value is None else value
        if self.unit != "s":
            return f"{value:,.{0 if value >= 100 else 2}f} {self.unit}"
        unit, scale = ("s", 1) if value >= 1 else ("ms", 1e3) if value >= 1e-3 else ("µs", 1e6)
        return f"{value * scale:.3g} {unit}"

    def __str__(self) -> str:
        notes = [
            f"{name} {round(value, 0 if value >= 100 else 3):g}"
            for name, value in self.details.items()
        ]
        for words, limit, sign in ("at least", self.at_least, 1), ("at most", self.at_most, -1):
            if limit is not None:
                verdict = "met" if sign * (self.value - limit) >= 0 else "MISSED"
                notes.insert(0, f"{verdict}: {words} {self.amount(limit)}")
        return f"{self.name:66} {self.amount():>11}   {', '.join(notes)}"


@dataclass
class Results:
    about: dict[str, Any]
    sections: dict[str, list[Record]] = field(default_factory=dict)
    skipped: list[str] = field(default_factory=list)
    printed: dict[str, str] = field(default_factory=dict)  # by the separate benchmarks

    def skip(self, what: str) -> None:
        if what not in self.skipped:
            self.skipped.append(what)
            print(f"Skipped {what}.", flush=True)

    def save(self, path: Path) -> None:
        content = asdict(self)
        for records in content["sections"].values():
            for record in records:  # JSON has no NaN
                record["details"] = {k: v for k, v in record["details"].items() if math.isfinite(v)}
        path.write_text(json.dumps(content, indent=1) + "\n")

    @classmethod
    def load(cls, path: Path) -> "Results":
        found = cls(**json.loads(path.read_text()))
        for name, rows in found.sections.items():
            found.sections[name] = [Record(**row) for row in rows]
        return found


def machine() -> dict[str, Any]:
    """The hardware and the versions."""
    from llvmlite import binding

    import fastvb

    features = binding.get_host_cpu_features()
    cpu = platform.processor()
    info = Path("/proc/cpuinfo")
    text = info.read_text() if info.exists() else ""
    if "model name" in text:
        cpu = text.partition("model name")[2].splitlines()[0].strip("\t: ")
    installed = {each.name.lower(): each.version for each in metadata.distributions()}
    return {
        "date": datetime.now(UTC).isoformat(timespec="seconds"),
        "cpu": cpu,
        "compiled for": os.environ.get("NUMBA_CPU_NAME") or binding.get_host_cpu_name(),
        "vectors": [each for each in ("avx2", "avx512f", "neon") if features.get(each)],
        "cores": len(os.sched_getaffinity(0)) if CAN_PIN else os.cpu_count(),
        "pinned": CAN_PIN,
        "system": platform.platform(),
        "python": platform.python_version(),
        "fastvb": fastvb.__version__,
    } | {name: installed.get(name) for name in PACKAGES}

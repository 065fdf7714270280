"""Large runs, file to file: thread scaling, balance, compressed input, memory, cluster limits.

    python -m bench.streaming [SECTION...] [--method meanfield] [--scale 0.1] [--folder DIR]

The memory section writes 21 GB at full scale. Run it on an idle machine.
"""

import argparse
import tempfile
import time
from concurrent.futures import Executor, Future
from pathlib import Path
from typing import Any

import h5py
import numpy as np

import fastvb
from bench.measuring import best, peak_megabytes
from fastvb import Gamma, Model, Normal
from fastvb.batch.cluster import dask_executor
from fastvb.batch.running import PIECE_BYTES, Job, Runner, usable_cores
from fastvb.inference.fitting import fit_arrays
from fastvb.settings import Settings

MODEL = Model(choices=3, reference=2, precision=Gamma(3, 0.2), slope=Normal(1, 1), initial=Normal())
TRIALS = 200
SESSIONS = {"meanfield": 30_000, "structured": 3000}


class Bench:
    def __init__(self, folder: Path, method: str, scale: float) -> None:
        self.folder = folder
        self.method = method
        self.scale = scale
        self.sessions = max(10, int(SESSIONS[method] * scale))
        self.output = folder / "fits.h5"
        self.data = self.simulated("data", sessions=self.sessions, trials=TRIALS)
        fastvb.fit([0, 1], MODEL, method=method)

    def simulated(self, name: str, **design: Any) -> Path:
        return fastvb.simulate(MODEL, output=self.folder / f"{name}.h5", progress=False, **design)

    def seconds(self, data: Path, **options: Any) -> float:
        options |= {"output": self.output, "method": self.method, "progress": False}
        return best(lambda: fastvb.fit(data, MODEL, **options).close(), self.output)

    def each(self, seconds: float) -> str:
        return f"{seconds / self.sessions * 1e6:,.1f} us a session"

    def threads(self) -> None:
        data = fastvb.load_data(self.data)
        settings = Settings(self.method)
        print("engine alone:", self.each(best(lambda: fit_arrays(data, MODEL, settings, 0, 1))))
        times = {n: self.seconds(self.data, threads=n) for n in sorted({1, 2, usable_cores()})}
        for count, seconds in times.items():
            print(f"{count} threads: {self.each(seconds)}, {times[1] / seconds:.2f} times one")

    def overhead(self) -> None:
        one = fastvb.simulate(MODEL, trials=TRIALS)
        settings = Settings(self.method)
        calls = range(500)
        whole = best(lambda: [fastvb.fit(one.choices, MODEL, method=self.method) for _ in calls])
        engine = best(lambda: [fit_arrays(one, MODEL, settings) for _ in calls])
        print(f"fit(one array): {whole * 2:.3f} ms, of which the engine {engine * 2:.3f} ms")

    def balance(self) -> None:
        count = max(4, self.sessions * TRIALS // 2600)  # as many trials as in the other sections
        rising = np.geomspace(10, 20_000, count).astype(int)
        shuffled = np.random.default_rng(0).permutation(rising)
        for name, lengths in ("rising", rising), ("falling", rising[::-1]), ("shuffled", shuffled):
            data = self.simulated("uneven", trials=lengths)
            ratio = self.seconds(data, threads=1) / self.seconds(data, threads=2)
            print(f"10 to 20,000 trials, {name}: two threads give {ratio:.2f} times one")

    def compressed(self) -> None:
        table = fastvb.load_data(self.data).choices.reshape(-1, TRIALS)
        for name, dtype, chunks in (
            ("contiguous int8", "i1", None),
            ("gzip int8, h5py's chunks", "i1", True),
            ("gzip int64, h5py's chunks", "i8", True),
            ("gzip int8, a chunk a session", "i1", (1, TRIALS)),
            ("gzip int8, a chunk a trial", "i1", (len(table), 1)),
            ("gzip int8, one chunk", "i1", table.shape),
        ):
            with h5py.File(self.folder / "stored.h5", "w") as file:
                storage = {"chunks": chunks, "compression": chunks and "gzip"}
                file.create_dataset("choices", data=table.astype(dtype), **storage)
            print(f"{name}: {self.each(self.seconds(self.folder / 'stored.h5', threads=1))}")

    def memory(self) -> None:
        for count in int(100_000 * self.scale), int(1_000_000 * self.scale):
            data = self.folder / "many.h5"
            peak = peak_megabytes("simulate", "-o", data, "--sessions", count, "--trials", TRIALS)
            print(f"{count:,} sessions, simulate: {peak:.0f} MB")
            for keep in "parameters", "all":
                options = "--method", self.method, "--keep", keep
                peak = peak_megabytes("fit", data, "-o", self.output, *options)
                began = time.perf_counter()
                with fastvb.load(self.output) as fits:
                    _ = fits[-1].probability.mean if keep == "all" else fits[-1].precision.mean
                print(
                    f"{count:,} sessions, fit --keep {keep}: {peak:.0f} MB; one sequence out of "
                    f"{self.output.stat().st_size / 1e9:.1f} GB in "
                    f"{(time.perf_counter() - began) * 1e3:.0f} ms"
                )
                self.output.unlink()
            data.unlink()

    def cluster(self) -> None:
        """The rates that one collecting process can sustain, and the cores that each would feed."""
        import distributed

        for keep in "all", "parameters":
            core = self.sessions / self.seconds(self.data, threads=1, keep=keep)
            fits = fastvb.fit(self.data, MODEL, method=self.method, keep=keep, progress=False)
            layout = fits.contents.layout

            def ready(start: int, stop: int, fits: Any = fits, layout: Any = layout) -> Any:
                rows = {name: layout.rows(name, start, stop) for name in fits.contents.fields}
                return lambda: {name: fits.arrays[name][each] for name, each in rows.items()}

            runner = Runner(executor=Inline(), progress=False)
            job = Job(layout, ready)
            rate = self.sessions / best(
                lambda r=runner, j=job: r.to_file(j, self.output), self.output
            )
            print(
                f"--keep {keep}: {layout.bytes / self.sessions:,.0f} bytes a session; a core fits "
                f"{core:,.0f} a second, the writer takes {rate:,.0f} ({rate / core:,.0f} cores)"
            )
        local = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
        with (
            distributed.LocalCluster(n_workers=1, **local) as workers,
            dask_executor(workers.scheduler_address) as executor,
        ):
            tasks = 500 / best(lambda: list(executor.map(abs, range(500))))
            pieces = 20 / best(lambda: list(executor.map(np.ones, [PIECE_BYTES // 8] * 20)))
        print(
            f"Dask on loopback: {tasks:,.0f} tasks a second, {pieces * PIECE_BYTES / 1e6:,.0f} MB/s"
        )


class Inline(Executor):
    """Runs each piece as it is submitted, so that only the writer is timed."""

    def submit(self, function: Any, /, *arguments: Any, **_: Any) -> Future[Any]:
        future: Future[Any] = Future()
        future.set_result(function(*arguments))
        return future


def main() -> None:
    sections = "threads", "overhead", "balance", "compressed", "memory", "cluster"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"any of: {', '.join(sections)}")
    parser.add_argument("--method", choices=SESSIONS, default="meanfield")
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the session counts")
    parser.add_argument("--folder", type=Path, help="on the disk to measure")
    arguments = parser.parse_args()
    unknown = set(arguments.sections) - set(sections)
    if unknown:
        parser.error(f"unknown section: {min(unknown)}")
    with tempfile.TemporaryDirectory(dir=arguments.folder) as folder:
        bench = Bench(Path(folder), arguments.method, arguments.scale)
        for section in arguments.sections or sections:
            print(f"\n{section} ({arguments.method})", flush=True)
            getattr(bench, section)()


if __name__ == "__main__":
    main()

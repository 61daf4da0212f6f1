"""How conversion scales: beside the first release, over cores, and with very large inputs."""
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import stages
import synthetic
import workloads
from timing import Bench, Table, Wrong, memory, ratio, show_cost, show_size, verdict
from workloads import Totals, Unavailable, Word, prepare, say

SOURCE = Path(__file__).resolve().parents[1]
FIRST_RELEASE = "b6a35ee"
MOST_SERIAL, MOST_MEMORY, MEMORY_CAP = 0.15, 1.25, 2 * 10**9
SUFFIXES = ("pftrace", "json.gz", "pb.gz", "folded", "spool", "stackpulse", "html", "svg", "txt",
            "md")


@dataclass
class Row:
    title: str
    workload: Callable[[Path], Totals]
    speedup: float
    options: tuple[str, ...] = ()
    most_memory: float | None = MOST_MEMORY
    has_serial_target: bool = True


ROWS = {
    "node": Row("Node, `-g`", workloads.node, 1.7),
    "sched": Row("Scheduler", workloads.sched, 1.7),
    "python-names": Row("CPython, `--symbols names`", workloads.python, 1.2,
                        ("--symbols", "names")),
    "python": Row("CPython", workloads.python, 1.3),
    "cxx": Row("C++ build, `-z`", workloads.cxx, 1.2, (), None, False),
    "javac": Row("javac, with libjvm's debug file", workloads.javac, 1.5, (), 0.5, False),
}


def build_first_release(folder: Path) -> Totals:
    script = ('git -C "$0" archive "$1" | tar -x && autoreconf --install && ./configure && '
              'make -j"$(nproc)" spconvert')
    result = subprocess.run(["sh", "-c", script, SOURCE, FIRST_RELEASE], cwd=folder,
                            capture_output=True, text=True, errors="replace")
    if result.returncode:
        raise Unavailable(f"the first release could not be built from git: {result.stderr[-300:]}")
    return {}


class Scaling:
    def __init__(self, bench: Bench) -> None:
        self.bench = bench
        self.releases = Table("Beside the first release", "Workload", "Perfetto", "0.1.0", "Speed",
                              "Memory", "Firefox speed", "Target")
        self.serial = Table("Serial share of CPU time", "Workload", *stages.STAGES, stages.OTHER,
                            "In all", "16 cores over 2, estimated", "Target")
        self.large = Table("Large inputs", "Input", "Size", "Format", "Cost", "Temporary space")
        self.tables = self.releases, self.serial, self.large

    def against_first_release(self, row: Row) -> None:
        bench = self.bench
        first = prepare(bench.data / "first-release", build_first_release).folder / "spconvert"
        recording = prepare(bench.data / row.workload.__name__, row.workload)
        arguments: tuple[Word, ...] = (recording.path, *row.options)
        bench.check(recording.totals, *arguments)
        costs = bench.compare({
            f"{name} {suffix}": partial(bench.run, program, "-q", *arguments, "-o", f"out.{suffix}")
            for suffix in ("pftrace", "json.gz")
            for name, program in (("ours", bench.spconvert), ("first", first))})
        ours, theirs = costs["ours pftrace"], costs["first pftrace"]
        speedup, growth = ratio(theirs, ours), memory(ours) / memory(theirs)
        firefox = ratio(costs["first json.gz"], costs["ours json.gz"])
        targets = [verdict(f"{row.speedup:g}x", speedup >= row.speedup),
                   verdict("Firefox 1x", firefox >= 1)]
        if row.most_memory:
            targets.append(verdict(f"memory {row.most_memory:g}x", growth <= row.most_memory))
        self.releases.add(row.title, show_cost(ours), show_cost(theirs), f"{speedup:.2f}x",
                          f"{growth:.2f}x", f"{firefox:.2f}x", "; ".join(targets))
        if row.has_serial_target:
            self.add_serial(row, stages.measure(bench, *arguments, "-o", "out.pftrace"))

    def add_serial(self, row: Row, shares: stages.Shares) -> None:
        """The estimate is Amdahl's law."""
        serial = sum(part for _, part in shares.values())
        on_2, on_16 = (serial + (1 - serial) / cores for cores in (2, 16))
        self.serial.add(row.title,
                        *(f"{part:.1%} of {whole:.0%}" for whole, part in shares.values()),
                        f"{serial:.0%}", f"{on_2 / on_16:.1f}x",
                        verdict(f"{MOST_SERIAL:.0%}", serial <= MOST_SERIAL))

    def add_large(self, title: str, make: Callable[[int, Path], Totals], count: int,
                  suffixes: tuple[str, ...]) -> None:
        """Each run has a cap on its address space, and polls for temporary files."""
        recording = prepare(self.bench.data / f"{make.__name__}-{count}", partial(make, count))
        for suffix in suffixes:
            say(f"converting {title} to .{suffix}")
            try:
                cost = self.bench.run("prlimit", f"--as={MEMORY_CAP}", self.bench.spconvert, "-q",
                                      recording.path, "-o", f"large.{suffix}", "--report",
                                      "report.json", count_files=True)
            finally:
                (self.bench.scratch / f"large.{suffix}").unlink(missing_ok=True)
            event = self.bench.reports()[0]["events"][0]
            if [event["samples"], event["weight"]] != recording.totals["cpu-clock"]:
                raise Wrong(f"{title} gave {event}")
            self.large.add(title, show_size(recording.path.stat().st_size), f".{suffix}",
                           show_cost([cost]), show_size(cost.temporary_bytes))

    def server(self) -> None:
        for rounds in 2, 20:
            self.add_large(f"256 CPUs, {rounds} rounds", synthetic.server, rounds, SUFFIXES[:1])

    def distinct_stacks(self) -> None:
        self.add_large("300,000 stacks", synthetic.distinct_stacks, 300_000, SUFFIXES[:1])
        self.add_large("3 million stacks", synthetic.distinct_stacks, 3_000_000, SUFFIXES)

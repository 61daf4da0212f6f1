"""Running commands in interleaved rounds, and printing what was measured."""
import json
import os
import statistics
import subprocess
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from workloads import Totals, Word

Feeder = Callable[[int], None]  # Writes a command's standard input to a descriptor.


class Wrong(Exception):
    """A command failed or gave a wrong result, so its time means nothing."""


@dataclass
class Cost:
    seconds: float
    memory: float = 0
    open_files: int = 0
    temporary_bytes: int = 0


Job = Callable[[], Cost]


class Bench:
    def __init__(self, build: Path, data: Path, scratch: Path, rounds: int) -> None:
        self.build, self.data, self.scratch, self.rounds = build, data, scratch, rounds
        self.environment = {**os.environ, "DEBUGINFOD_URLS": ""}
        self.spconvert = build / "spconvert"
        with self.spconvert.open("rb") as file:
            is_wrapper = file.read(2) == b"#!"
        if is_wrapper:  # libtool's script would take longer than a small conversion.
            self.spconvert = build / ".libs" / "spconvert"
            paths = [str(build / ".libs"), os.environ.get("LD_LIBRARY_PATH")]
            self.environment["LD_LIBRARY_PATH"] = ":".join(filter(None, paths))

    def run(self, *command: Word, feed: Feeder | None = None, count_files: bool = False) -> Cost:
        result, log = self.scratch / "cost", self.scratch / "log"
        environment = {**self.environment, **({"MEASURE_FILES": "1"} if count_files else {})}
        with log.open("wb") as errors, subprocess.Popen(
                [self.build / "bench" / "measure", result, *command], cwd=self.scratch,
                env=environment, stdin=subprocess.PIPE if feed else subprocess.DEVNULL,
                stdout=subprocess.DEVNULL, stderr=errors) as process:
            try:
                if feed and process.stdin:
                    feed(process.stdin.fileno())
            except BrokenPipeError:
                pass  # The command's own message says more.
        if process.returncode:
            raise Wrong(f"{' '.join(map(str, command[:6]))} failed: "
                        f"{log.read_text(errors='replace')[-600:]}")
        seconds, *peaks = result.read_text().split()
        return Cost(float(seconds), *map(int, peaks))

    def compare(self, jobs: dict[str, Job]) -> dict[str, list[Cost]]:
        """Runs every job once a round, so that a slow spell of the machine touches all alike."""
        costs: dict[str, list[Cost]] = {name: [] for name in jobs}
        for _ in range(self.rounds):
            for name, job in jobs.items():
                costs[name].append(job())
        return costs

    def check(self, totals: Totals, *arguments: Word, feed: Feeder | None = None) -> dict[str, Any]:
        """Converts untimed, which warms the cache, and returns the report if the totals hold."""
        self.run(self.spconvert, *arguments, "-o", "check.folded", "--report", "report.json",
                 feed=feed)
        report: dict[str, Any] = self.reports()[0]
        found = {event["perf_names"][0]: [event["samples"], event["weight"]]
                 for event in report["events"] if event["samples"] and event["name"] != "off-cpu"}
        with (self.scratch / "check.folded").open("rb") as folded:
            weight = sum(int(line.rsplit(b" ", 1)[1]) for line in folded)
        if found != totals or weight != next(iter(totals.values()))[1]:
            raise Wrong(f"expected the samples and weights {totals}, but the report has {found} "
                        f"and the folded stacks weigh {weight}")
        return report

    def reports(self) -> list[dict[str, Any]]:
        return list(json.loads((self.scratch / "report.json").read_text())["inputs"])


def read_file(path: Path) -> Cost:
    """The floor: copies a file from the page cache into one small buffer."""
    block = bytearray(256 << 10)
    start = time.perf_counter()
    with path.open("rb", buffering=0) as file:
        while file.readinto(block):
            pass
    return Cost(time.perf_counter() - start)


def seconds(costs: list[Cost]) -> float:
    return statistics.median(cost.seconds for cost in costs)


def memory(costs: list[Cost]) -> float:
    return statistics.median(cost.memory for cost in costs)


def ratio(slow: list[Cost], fast: list[Cost]) -> float:
    """The median of each round's ratio."""
    return statistics.median(a.seconds / b.seconds for a, b in zip(slow, fast))


def show_size(size: float) -> str:
    return f"{size / 1e6:,.0f} MB" if size >= 1e7 else f"{size / 1e6:.2f} MB"


def show_cost(costs: list[Cost] | None) -> str:
    if not costs:
        return "-"
    text = f"{seconds(costs):.{2 if seconds(costs) >= 1 else 3}f} s"
    return f"{text}, {memory(costs) / 1e6:,.0f} MB" if memory(costs) else text


def verdict(target: str, is_met: bool | None) -> str:
    return f"{target}: {'not measured' if is_met is None else 'met' if is_met else '**missed**'}"


class Table:
    def __init__(self, title: str, *columns: str) -> None:
        self.title, self.columns = title, columns
        self.rows: list[Sequence[str]] = []

    def add(self, *cells: str) -> None:
        self.rows.append(cells)

    def print(self) -> None:
        def line(cells: Iterable[str]) -> str:
            return f"| {' | '.join(cells)} |"

        if self.rows:
            print(f"### {self.title}\n", line(self.columns), "|" + "---|" * len(self.columns),
                  *map(line, self.rows), "", sep="\n", flush=True)

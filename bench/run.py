"""Times spconvert beside its peers and prints Markdown tables. See doc/performance.md."""
import argparse
import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import scaling
import stitching
import synthetic
import workloads
from timing import (Bench, Cost, Job, Table, Wrong, memory, ratio, read_file, show_cost, show_size,
                    verdict)
from workloads import Recording, Totals, Unavailable, Word, prepare, say

FORMATS = {"firefox": "out.json.gz", "perfetto": "out.pftrace", "pprof": "out.pb.gz",
           "folded": "out.folded", "spool": "out.spool"}
PEERS = {"samply": "samply", "perf": "perf script"}
Costs = dict[str, list[Cost]]


@dataclass
class Row:
    title: str
    workload: Callable[[Path], Totals]
    peer: str
    speedup: float
    options: tuple[str, ...] = ()
    in_less_memory: bool = False
    spool_shrinks: int = 0
    samply_reads_it: bool = True


NAMES = ("--symbols", "names")
ROWS = {
    "python-names": Row("CPython, DWARF, `--symbols names`", workloads.python, "samply", 3, NAMES,
                        in_less_memory=True),
    "python": Row("CPython, DWARF, inline frames and lines", workloads.python, "samply", 1.5,
                  spool_shrinks=100),
    "node": Row("Node, `-g`, perf map", workloads.node, "samply", 6, in_less_memory=True,
                spool_shrinks=20),
    "cxx": Row("C++ build, 500 processes, `-z`, DWARF", workloads.cxx, "perf", 8,
               samply_reads_it=False),
    "sched": Row("`perf bench sched pipe`, switches", workloads.sched, "perf", 8),
    "small": Row("Short CPython run, `--symbols names`", workloads.small, "samply", 1, NAMES),
}


def shares(report: dict[str, Any]) -> tuple[str, str]:
    stacks, frames = report["stacks"], report["frames"]
    truncated = sum(stacks["truncated"].values())
    return (f"{truncated / (truncated + stacks['complete'] + stacks['unverified']):.1%}",
            f"{frames['named'] / max(frames['total'], 1):.1%}")


class Suite:
    def __init__(self, bench: Bench, tools: list[str]) -> None:
        self.bench, self.tools = bench, tools
        self.inputs = Table("Recordings", "Workload", "Samples", "Size", "Truncated stacks",
                            "Named frames")
        self.speed = Table("Speed", "Workload", "spconvert", "samply", "Ratio", "perf script",
                           "Ratio", "Target", "Reading the file")
        self.formats = Table("Formats", "Workload", *FORMATS)
        self.sizes = Table("Sizes", "Workload", "Spool", "Recording / spool", "Firefox",
                           "Firefox / samply's", "Target")
        self.growth = Table("Growth", "Input", "Named frames", "At a tenth", "At full size",
                            "Time", "Memory", "Target")
        self.batches = Table("Batch", "Inputs", "Cost", "Open files", "Against separate runs",
                             "Target")
        self.scaling = scaling.Scaling(bench)
        self.stitched = Table("Stitching", "Program", "Cut stacks", "Reach the root", "Stitched",
                              "Wrong", "Time", "Target")

    def print(self) -> None:
        for table in (self.inputs, self.speed, self.formats, self.sizes, *self.scaling.tables,
                      self.growth, self.stitched, self.batches):
            table.print()

    def recording(self, workload: Callable[[Path], Totals]) -> Recording:
        return prepare(self.bench.data / workload.__name__, workload)

    def convert(self, *arguments: Word, **options: Any) -> Job:
        return partial(self.bench.run, self.bench.spconvert, "-q", *arguments, **options)

    def jobs(self, row: Row, path: Path) -> dict[str, Job]:
        jobs = {name: self.convert(path, *row.options, "-o", output)
                for name, output in FORMATS.items()}
        if row.samply_reads_it and shutil.which("samply"):
            jobs["samply"] = partial(self.bench.run, "samply", "import", "--save-only", "-o",
                                     "samply.json.gz", path)
        jobs["perf"] = partial(self.bench.run, "perf", "script", "--no-inline", "-i", path)
        chosen = {name: job for name, job in jobs.items() if name in ("firefox", *self.tools)}
        return {**chosen, "floor": partial(read_file, path)}

    def workload(self, row: Row) -> None:
        recording = self.recording(row.workload)
        size = recording.path.stat().st_size
        with workloads.perf_maps_in_tmp(recording.folder):
            report = self.bench.check(recording.totals, recording.path, *row.options)
            costs = self.bench.compare(self.jobs(row, recording.path))
        self.inputs.add(row.title, f"{recording.samples:,}", show_size(size), *shares(report))
        self.add_speed(row, costs)
        if len(costs.keys() & FORMATS) > 1:
            self.formats.add(row.title, *(show_cost(costs.get(name)) for name in FORMATS))
        if "spool" in costs and not row.options:
            self.add_sizes(row, costs, size)

    def add_speed(self, row: Row, costs: Costs) -> None:
        ours, theirs = costs["firefox"], costs.get(row.peer)
        target = f"{row.speedup:g}x {PEERS[row.peer]}" + ", less memory" * row.in_less_memory
        is_met = None if not theirs else (ratio(theirs, ours) >= row.speedup and
                                          (memory(ours) < memory(theirs) or not row.in_less_memory))
        cells = []
        for peer in map(costs.get, PEERS):
            cells += [show_cost(peer), f"{ratio(peer, ours):.1f}x" if peer else "-"]
        self.speed.add(row.title, show_cost(ours), *cells, verdict(target, is_met),
                       show_cost(costs["floor"]))

    def add_sizes(self, row: Row, costs: Costs, size: int) -> None:
        def size_of(name: str) -> int:
            return (self.bench.scratch / name).stat().st_size

        spool, firefox = size_of(FORMATS["spool"]), size_of(FORMATS["firefox"])
        relative = firefox / size_of("samply.json.gz") if "samply" in costs else None
        targets = [verdict(f"spool {row.spool_shrinks}x", size / spool >= row.spool_shrinks),
                   verdict("Firefox at most 2x", None if relative is None else relative <= 2)]
        self.sizes.add(row.title, show_size(spool), f"{size / spool:,.1f}x", show_size(firefox),
                       f"{relative:.2f}x" if relative else "-",
                       "; ".join(targets) if row.spool_shrinks else "-")

    def grow(self, title: str, tenth: Recording, full: Recording, limit: float,
             by_pipe: bool = False) -> None:
        jobs = {}
        for name, recording in (("tenth", tenth), ("full", full)):
            feed = synthetic.Source(recording.path).feed_as_pipe if by_pipe else None
            source: Word = "-" if by_pipe else recording.path
            report = self.bench.check(recording.totals, source, feed=feed)
            jobs[name] = self.convert(source, "-o", FORMATS["firefox"], feed=feed)
        costs = self.bench.compare(jobs)
        growth = ratio(costs["full"], costs["tenth"])
        self.growth.add(title, shares(report)[1], show_cost(costs["tenth"]),
                        show_cost(costs["full"]), f"{growth:.1f}x",
                        f"{memory(costs['full']) / memory(costs['tenth']):.2f}x",
                        verdict(f"time at most {limit:g}x", growth <= limit))

    def long_dwarf(self, by_pipe: bool) -> None:
        once = self.recording(workloads.python)
        tenfold = prepare(self.bench.data / "python-tenfold", partial(synthetic.repeat, once, 10))
        self.grow(f"{show_size(tenfold.path.stat().st_size)} of DWARF stacks, from a "
                  f"{'pipe' if by_pipe else 'file'}", once, tenfold, 11, by_pipe)

    def many(self, count: int, what: str, make: Callable[[int, Path], Totals]) -> None:
        """A quadratic step would take 100 times as long; sorting and cache misses explain 20."""
        tenth, full = (prepare(self.bench.data / f"{make.__name__}-{n}", partial(make, n))
                       for n in (count // 10, count))
        self.grow(f"{count:,} {what}", tenth, full, 20)

    def batch(self) -> None:
        recordings = self.recording(workloads.batch)
        paths = [recordings.folder / name for name in recordings.totals]
        few = paths[:len(paths) // 4]
        self.convert(*paths, "-d", "batch", "--report", "report.json")()
        found = [[report["events"][0]["samples"], report["events"][0]["weight"]]
                 for report in self.bench.reports()]
        if found != list(recordings.totals.values()):
            raise Wrong("the batch's samples and weights differ from perf script's")

        def separately() -> Cost:
            costs = [self.convert(path, "-d", "batch")() for path in paths]
            return Cost(sum(cost.seconds for cost in costs), max(cost.memory for cost in costs))

        costs = self.bench.compare({"separate": separately,
                                    "few": self.convert(*few, "-d", "batch"),
                                    "all": self.convert(*paths, "-d", "batch")})
        files = [str(self.convert(*inputs, "-d", "batch", count_files=True)().open_files)
                 for inputs in (few, paths)]
        speedup = ratio(costs["separate"], costs["all"])
        self.batches.add(f"{len(paths)}, each in its own run", show_cost(costs["separate"]), *"---")
        self.batches.add(f"{len(few)} in one run", show_cost(costs["few"]), files[0], "-", "-")
        self.batches.add(f"{len(paths)} in one run", show_cost(costs["all"]), files[1],
                         f"{speedup:.1f}x", verdict("5x", speedup >= 5))

    def stitch(self) -> None:
        for name, (title, _, least_rooted) in stitching.PROGRAMS_TO_STITCH.items():
            folder = stitching.recording(self.bench.data, name)
            score = stitching.score(self.bench.build, folder)
            plain = (folder / stitching.CUT, "-o", FORMATS["perfetto"])
            costs = self.bench.compare({"plain": self.convert(*plain),
                                        "stitched": self.convert(*plain, "--stitch")})
            rooted, wrong = score.rooted / max(score.cut, 1), score.wrong / max(score.stitched, 1)
            slowdown = ratio(costs["stitched"], costs["plain"])
            target = f"{least_rooted:.0%} to the root, " * bool(least_rooted) + "1% wrong, 2x"
            self.stitched.add(
                title, f"{score.cut:,} of {score.samples:,}", f"{rooted:.1%}",
                f"{score.stitched:,}", f"{wrong:.2%}", f"{slowdown:.2f}x",
                verdict(target, rooted >= least_rooted and wrong <= 0.01 and slowdown <= 2))

    def library(self) -> None:
        if subprocess.run([self.bench.build / "bench" / "micro", str(self.bench.rounds)],
                          cwd=self.bench.scratch).returncode:
            raise Wrong("bench/micro failed")


RUNS: dict[str, Callable[[Suite], None]] = {
    **{name: partial(Suite.workload, row=row) for name, row in ROWS.items()},
    **{f"first-{name}": partial(lambda row, suite: suite.scaling.against_first_release(row), row)
       for name, row in scaling.ROWS.items()},
    "server": lambda suite: suite.scaling.server(),
    "stacks": lambda suite: suite.scaling.distinct_stacks(),
    "stitch": Suite.stitch,
    "long-file": lambda suite: suite.long_dwarf(by_pipe=False),
    "long-pipe": lambda suite: suite.long_dwarf(by_pipe=True),
    "processes": lambda suite: suite.many(50_000, "processes", synthetic.processes),
    "mappings": lambda suite: suite.many(100_000, "mappings in one process", synthetic.mappings),
    "perf-map": lambda suite: suite.many(1_000_000, "perf map entries", synthetic.perf_map),
    "batch": Suite.batch,
    "library": Suite.library,
}


def describe_machine(bench: Bench) -> str:
    def version(program: Word) -> str:
        return subprocess.run([program, "--version"], env=bench.environment, capture_output=True,
                              text=True).stdout.split("\n")[0]

    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory_size = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    versions = [version(program) if shutil.which(program) else f"no {program}"
                for program in (str(bench.spconvert), *PEERS)]
    return (f"{len(os.sched_getaffinity(0))} CPUs ({model[1] if model else platform.machine()}), "
            f"{memory_size / 2**30:.0f} GiB; {', '.join(versions)}; medians of {bench.rounds}.\n")


def parse_arguments() -> argparse.Namespace:
    def words_of(*choices: str) -> Callable[[str], list[str]]:
        def parse(text: str) -> list[str]:
            words = text.replace(",", " ").split()
            if not set(words) <= set(choices):
                raise argparse.ArgumentTypeError(f"choose from {', '.join(choices)}")
            return words or list(choices)
        return parse

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help="the build folder")
    parser.add_argument("--dir", type=Path, required=True, help="where recordings are kept")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--rows", type=words_of(*RUNS), default="", help=", ".join(RUNS))
    parser.add_argument("--tools", type=words_of(*FORMATS, *PEERS), default="",
                        help=f"what to time beside firefox: {', '.join([*FORMATS, *PEERS])}")
    arguments = parser.parse_args()
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    data = arguments.dir.resolve()
    data.mkdir(parents=True, exist_ok=True)
    status = 0
    with tempfile.TemporaryDirectory(prefix="out-", dir=data) as scratch:
        bench = Bench(arguments.build.resolve(), data, Path(scratch), arguments.rounds)
        suite = Suite(bench, arguments.tools)
        print(describe_machine(bench), flush=True)
        for name in arguments.rows:
            say(f"running {name}")
            try:
                RUNS[name](suite)
            except Unavailable as reason:
                print(f"Skipped {name}: {reason}.\n", flush=True)
            except Wrong as reason:
                print(f"FAILED {name}: {reason}\n", flush=True)
                status = 1
        suite.print()
    return status


if __name__ == "__main__":
    sys.exit(main())

"""Profiles a conversion, to find how much of each stage's CPU time only one thread can do."""
import bisect
import collections
import subprocess
from pathlib import Path

from timing import Bench
from workloads import Word, perf

FREQUENCY = 4000
# perf must not wake up to write, or it takes a core and leaves the other threads "alone".
BUFFER_SIZE = "512M"
# A sample counts for the first of these stages that has a function in its stack.
STAGES = {
    "naming": {"add_symbols", "preload_module"},
    "import": {"load_recording"},
    "view": {"spc_spool_prepare"},
    "writing": {"write_format"},
}
OTHER = "start and exit"
# What runs below these is one task of many, which any thread may take.
TASK_LOOPS = {"run_next", "work"}

Shares = dict[str, tuple[float, float]]  # Each stage's CPU time, and the serial part of it.


def samples_of(bench: Bench, recording: Path) -> list[tuple[int, str, set[str]]]:
    """Each sample's time, thread and functions."""
    command: list[Word] = [bench.build / "tests/tools/list_samples", recording, "stitch"]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split("\n")
    fields = [line.split("\t") for line in lines if line.startswith("sample")]
    return sorted((int(f[2]), f[1], {name.split(".")[0] for name in f[9:]}) for f in fields)


def count(samples: list[tuple[int, str, set[str]]]) -> tuple[collections.Counter[str], ...]:
    """A sample is serial outside the task loops, and inside them while no other thread runs."""
    times: dict[str, list[int]] = collections.defaultdict(list)
    for time, thread, _ in samples:
        times[thread].append(time)
    reach = 2 * 10**9 // FREQUENCY

    def has_company(time: int, thread: str) -> bool:
        return any(bisect.bisect(others, time + reach) > bisect.bisect(others, time - reach)
                   for other, others in times.items() if other != thread)

    main, stage = samples[0][1], OTHER
    total: collections.Counter[str] = collections.Counter()
    serial: collections.Counter[str] = collections.Counter()
    in_task: dict[str, bool] = collections.defaultdict(bool)
    for time, thread, functions in samples:
        # Hand-written assembly cannot be unwound, and is taken to be where its thread last was.
        if "[truncated]" not in functions or functions & TASK_LOOPS:
            in_task[thread] = bool(functions & TASK_LOOPS)
        # A worker's samples belong to the stage that the main thread is in.
        found = next((name for name, marks in STAGES.items() if marks & functions), None)
        if found or (thread == main and "[truncated]" not in functions):
            stage = found or OTHER
        total[stage] += 1
        serial[stage] += not (in_task[thread] and has_company(time, thread))
    return total, serial


def measure(bench: Bench, *arguments: Word) -> Shares:
    total: collections.Counter[str] = collections.Counter()
    serial: collections.Counter[str] = collections.Counter()
    for _ in range(bench.rounds):
        perf(bench.scratch, "record", "-N", "--no-bpf-event", "-o", "self.data", "-e", "cpu-clock",
             "-F", str(FREQUENCY), "--call-graph", "dwarf,32768", "-m", BUFFER_SIZE,
             bench.spconvert, "-q", *arguments)
        more_total, more_serial = count(samples_of(bench, bench.scratch / "self.data"))
        total.update(more_total)
        serial.update(more_serial)
    return {stage: (total[stage] / total.total(), serial[stage] / total.total())
            for stage in (*STAGES, OTHER)}

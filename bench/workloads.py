"""The real workloads. Each is recorded once into its own folder, and kept for later runs."""
import contextlib
import json
import os
import shutil
import string
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

PROGRAMS = Path(__file__).resolve().parent / "programs"
DATA = "perf.data"
BATCH_SIZE = 200
JAVA_UNIT = string.Template("""
import java.util.*;
import java.util.function.*;
import java.util.stream.*;

public class $name<T extends Comparable<T>> {
    private final Map<String, List<T>> groups = new TreeMap<>();
    private $other<String> next;

    public Map<Integer, Set<String>> bySize() {
        return groups.entrySet().stream().collect(Collectors.groupingBy(
            entry -> entry.getValue().size(),
            Collectors.mapping(Map.Entry::getKey, Collectors.toCollection(TreeSet::new))));
    }

    public <R> List<R> largest(Function<? super T, ? extends R> change, int count) {
        return groups.values().stream().flatMap(List::stream).sorted(Comparator.reverseOrder())
            .limit(count).map(change).collect(Collectors.toList());
    }

    @Override
    public String toString() {
        return next.largest(String::length, 3).stream().map(size -> "#" + size + bySize())
            .collect(Collectors.joining(", ", "[", "]"));
    }
}
""")

Word = str | Path
Totals = dict[str, list[int]]  # The sample count and the period sum of each event.


class Unavailable(Exception):
    """This machine cannot run a row; the message says why."""


@dataclass
class Recording:
    folder: Path
    totals: Totals

    @property
    def path(self) -> Path:
        return self.folder / DATA

    @property
    def samples(self) -> int:
        return sum(count for count, _ in self.totals.values())


def say(message: str) -> None:
    print(f"bench: {message}", file=sys.stderr, flush=True)


def need(program: str) -> str:
    path = shutil.which(program)
    if not path:
        raise Unavailable(f"{program} is not installed")
    return path


def prepare(folder: Path, make: Callable[[Path], Totals]) -> Recording:
    """Runs `make` unless an earlier run finished it. The totals are written last to prove that."""
    totals = folder / "totals.json"
    if not totals.exists():
        say(f"preparing {folder}")
        folder.mkdir(parents=True, exist_ok=True)
        totals.write_text(json.dumps(make(folder)))
    return Recording(folder, json.loads(totals.read_text()))


def perf(folder: Path, *arguments: Word) -> str:
    result = subprocess.run([need("perf"), *arguments], cwd=folder, stdin=subprocess.DEVNULL,
                            capture_output=True, text=True, errors="replace")
    if result.returncode:
        raise Unavailable(f"perf {arguments[0]} failed: {' '.join(result.stderr.split())[:300]}")
    return result.stdout


def record(folder: Path, *arguments: Word, name: str = DATA) -> Totals:
    """Records, and returns perf script's totals."""
    (folder / name).unlink(missing_ok=True)
    # Only root may lock buffers large enough to lose nothing on a busy machine.
    buffers = ["-m", "32M"] if os.geteuid() == 0 and name == DATA else []
    perf(folder, "record", "-N", "--no-bpf-event", *buffers, "-o", name, *arguments)
    totals: Totals = {}
    for line in perf(folder, "script", "-i", name, "-G", "-F", "event,period").splitlines():
        period, event = line.split()[:2]
        total = totals.setdefault(event.removesuffix(":"), [0, 0])
        total[0] += 1
        total[1] += int(period)
    return totals


def keep_perf_map(folder: Path) -> None:
    pid = perf(folder, "script", "-G", "-F", "pid").split()[0]
    shutil.move(f"/tmp/perf-{pid}.map", folder / f"perf-{pid}.map")


def record_python(folder: Path, samples: int, frequency: int, name: str = DATA) -> Totals:
    return record(folder, "-e", "cpu-clock", "-F", str(frequency), "--call-graph", "dwarf,16384",
                  sys.executable, "-B", PROGRAMS / "mixed.py", str(samples / frequency), name=name)


def python(folder: Path) -> Totals:
    return record_python(folder, 50_000, 3999)


def small(folder: Path) -> Totals:
    return record_python(folder, 1000, 999)


def batch(folder: Path) -> Totals:
    """Totals are by file here, not by event."""
    names = [f"{index:03}.data" for index in range(BATCH_SIZE)]
    return {name: record_python(folder, 100, 499, name).popitem()[1] for name in names}


def node(folder: Path) -> Totals:
    samples, frequency = 750_000, 19_999
    totals = record(folder, "-e", "cpu-clock", "-F", str(frequency), "-g", need("node"),
                    "--perf-basic-prof", "--interpreted-frames-native-stack",
                    "--no-logfile-per-isolate", f"--logfile={os.devnull}", PROGRAMS / "mixed.js",
                    str(samples / frequency))
    keep_perf_map(folder)
    return totals


def cxx(folder: Path) -> Totals:
    """166 units at three processes each. A trial finds the rate that gives 25,000 samples."""
    def build(frequency: int) -> Totals:
        return record(folder, "-e", "cpu-clock", "-F", str(frequency), "-z", "--call-graph",
                      "dwarf", "sh", "-c", 'seq 166 | xargs -P2 -I@ "$0" -std=c++17 -O2 -DUNIT=@ '
                      '-c "$1" -o unit.o', need("g++"), PROGRAMS / "unit.cpp")

    trial, _ = build(1000).popitem()[1]
    return build(round(1000 * 25_000 / trial))


def javac(folder: Path) -> Totals:
    """Its JIT compilers and garbage collector sample a good part of libjvm's large debug file."""
    libjvm = Path(need("javac")).resolve().parents[1] / "lib" / "server" / "libjvm.so"
    build_id = perf(folder, "buildid-list", "-i", libjvm).strip()
    if not Path("/usr/lib/debug/.build-id", build_id[:2], f"{build_id[2:]}.debug").exists():
        raise Unavailable(f"{libjvm} has no debug file; Debian's is in openjdk-17-dbg")
    names = [f"Unit{index}" for index in range(600)]
    with tempfile.TemporaryDirectory() as work:
        for name, other in zip(names, [names[-1], *names]):
            Path(work, f"{name}.java").write_text(JAVA_UNIT.substitute(name=name, other=other))
        flags = ("PreserveFramePointer", "UnlockDiagnosticVMOptions", "DumpPerfMapAtExit")
        totals = record(folder, "-e", "cpu-clock", "-F", "1999", "-g", need("javac"),
                        *(f"-J-XX:+{flag}" for flag in flags), "-d", work,
                        *(Path(work, f"{name}.java") for name in names))
    keep_perf_map(folder)
    return totals


def sched(folder: Path) -> Totals:
    return record(folder, "-e", "sched:sched_switch", "-g", "--switch-events", "perf", "bench",
                  "sched", "pipe", "-l", "150000")


@contextlib.contextmanager
def perf_maps_in_tmp(folder: Path) -> Iterator[None]:
    """perf and samply look for perf maps in /tmp alone, so a recording's own visit it."""
    with contextlib.ExitStack() as stack:
        for kept in folder.glob("perf-*.map"):
            copy = Path("/tmp", kept.name)
            if not copy.exists():
                with copy.open("xb") as file:
                    stack.callback(copy.unlink)
                    file.write(kept.read_bytes())
            elif copy.read_bytes() != kept.read_bytes():
                raise Unavailable(f"{copy} belongs to another process; remove it or {folder}")
        yield

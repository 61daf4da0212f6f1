"""Measures --stitch against the truth.

Each program is recorded with perf's largest stack copy. The copies are then cut to the default
size, that recording is stitched, and every sample is compared with its uncut self.
"""
import os
import struct
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import BinaryIO

from workloads import PROGRAMS, Totals, Unavailable, Word, need, prepare

WHOLE, CUT = "whole.data", "cut.data"
DEFAULT_COPY = 8192
TRUNCATED = "[truncated]"
LOOKALIKES = PROGRAMS.parents[1] / "tests" / "programs" / "lookalikes.c"

ATTR_RECORD, SAMPLE_RECORD = 64, 9
COPY_SIZE_IN_ATTR = 88


def cut_copies(source: BinaryIO, target: BinaryIO) -> None:
    """Rewrites a piped recording whose samples end in their stack copy and two more words."""
    target.write(source.read(16))
    largest = 0
    while header := source.read(8):
        kind, misc, size = struct.unpack("=IHH", header)
        body = bytearray(source.read(size - 8))
        if kind == ATTR_RECORD and not largest:
            largest, = struct.unpack_from("=I", body, COPY_SIZE_IN_ATTR)
            fields, = struct.unpack_from("=Q", body, 24)
            registers, = struct.unpack_from("=Q", body, 80)
            before_chain = 8 * bin(fields & 0x103cf).count("1")
            struct.pack_into("=I", body, COPY_SIZE_IN_ATTR, DEFAULT_COPY)
        elif kind == SAMPLE_RECORD:
            word = partial(struct.unpack_from, "=Q", body)
            at = before_chain + 8 + 8 * word(before_chain)[0]
            at += 8 + (8 * bin(registers).count("1") if word(at)[0] else 0)
            if (room := word(at)[0]) > DEFAULT_COPY:
                filled = min(word(at + 8 + room)[0], DEFAULT_COPY)
                body[at + 8 + DEFAULT_COPY:at + 16 + room] = struct.pack("=Q", filled)
                struct.pack_into("=Q", body, at, DEFAULT_COPY)
        target.write(struct.pack("=IHH", kind, misc, 8 + len(body)) + body)


def record(folder: Path, *command: Word) -> Totals:
    buffers = ["-m", "128M"] if os.geteuid() == 0 else []
    with (folder / WHOLE).open("wb") as whole:
        result = subprocess.run([need("perf"), "record", "-N", "--no-bpf-event", *buffers, "-e",
                                 "cpu-clock", "-F", "2000", "--call-graph", "dwarf,65528", "-o",
                                 "-", *command], cwd=folder, stdout=whole, stderr=subprocess.PIPE)
    if result.returncode:
        raise Unavailable(f"perf record failed: {result.stderr.decode(errors='replace')[:300]}")
    with (folder / WHOLE).open("rb") as whole, (folder / CUT).open("wb") as cut:
        cut_copies(whole, cut)
    return {}


def python(folder: Path) -> Totals:
    """Python 3.12 and later can show their own functions, each in a native frame."""
    interpreter = sys.executable if sys.version_info >= (3, 12) else need("python3.12")
    return record(folder, interpreter, "-X", "perf", "-B", PROGRAMS / "rewrite.py", "6")


def compiler(name: str, folder: Path) -> Totals:
    return record(folder, need(name), "-std=c++17", "-O2", "-c", PROGRAMS / "library.cpp")


def lookalikes(folder: Path) -> Totals:
    subprocess.run([need("gcc"), "-O2", "-o", folder / "lookalikes", LOOKALIKES], check=True)
    return record(folder, "./lookalikes", "200")


PROGRAMS_TO_STITCH: dict[str, tuple[str, Callable[[Path], Totals], float]] = {
    "python": ("CPython, `-X perf`", python, 0.60),
    "gcc": ("g++", partial(compiler, "g++"), 0.60),
    "clang": ("clang++", partial(compiler, "clang++"), 0.35),
    "lookalikes": ("Equal frames under two callers", lookalikes, 0),
}


def stacks(build: Path, path: Path, *options: str) -> Iterator[list[str]]:
    """Each sample's frames, leaf first, by their addresses."""
    command: list[Word] = [build / "tests/tools/list_samples", path, "symbols=none", *options]
    for line in subprocess.run(command, capture_output=True, text=True, check=True).stdout.split(
            "\n"):
        if line.startswith("sample"):
            yield line.split("\t")[:8:-1]


@dataclass
class Score:
    samples: int = 0
    cut: int = 0
    stitched: int = 0
    rooted: int = 0
    wrong: int = 0


def is_wrong(stitched: list[str], truth: list[str]) -> bool:
    """A stack that ends early is not wrong, unless it claims to end at its root."""
    for ours, theirs in zip(stitched, truth):
        if TRUNCATED in (ours, theirs):
            return False
        if ours != theirs:
            return True
    return len(stitched) < len(truth) or (len(stitched) > len(truth) and stitched[-1] != TRUNCATED)


def score(build: Path, folder: Path) -> Score:
    result = Score()
    for truth, cut, stitched in zip(stacks(build, folder / WHOLE), stacks(build, folder / CUT),
                                    stacks(build, folder / CUT, "stitch")):
        result.samples += 1
        result.cut += cut[-1] == TRUNCATED
        if stitched != cut:
            result.stitched += 1
            result.rooted += stitched[-1] != TRUNCATED
            result.wrong += is_wrong(stitched, truth)
    return result


def recording(data: Path, name: str) -> Path:
    """Records a program once, and returns its folder."""
    return prepare(data / f"stitch-{name}", PROGRAMS_TO_STITCH[name][1]).folder

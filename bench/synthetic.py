"""Recordings for the growth runs, which no real program would make in reasonable time."""
import fcntl
import os
import random
import re
import struct
from collections.abc import Iterable, Iterator
from pathlib import Path

from workloads import DATA, Recording, Totals, Unavailable

MMAP2, COMM, EXIT, FORK, SAMPLE = 10, 3, 4, 7, 9
HEADER_ATTR, FINISHED_ROUND, HEADER_FEATURE = 64, 68, 80
IP, TID, TIME, CALLCHAIN, PERIOD, IDENTIFIER = 1, 2, 4, 32, 256, 1 << 16
REGS_USER, STACK_USER = 1 << 12, 1 << 13
MISC_USER, MISC_EXEC, CONTEXT_USER = 2, 1 << 13, 2**64 - 512
PIPE_HEADER = b"PERFILE2" + struct.pack("=Q", 16)
FIRST_PID, CODE, PAGE, INTERVAL = 5_000_000, 0x7000_0000_0000, 4096, 100_000


def pack_record(kind: int, body: bytes, misc: int = 0) -> bytes:
    body += bytes(-len(body) % 8)
    return struct.pack("=IHH", kind, misc, 8 + len(body)) + body


class Source:
    """The parts of a perf.data file that this machine's perf wrote, for one event."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with path.open("rb") as file:
            entry_size, attrs, _, self.start, self.size = struct.unpack("=16x5Q", file.read(56))
            file.seek(0)
            self.head = file.read(self.start)
            file.seek(self.start + self.size)
            self.tail = file.read()
        self.attr = self.head[attrs:attrs + entry_size - 16]
        ids, ids_size = struct.unpack_from("=QQ", self.head, attrs + len(self.attr))
        self.ids = self.head[ids:ids + ids_size]
        bitmap = int.from_bytes(self.head[72:104], "little")
        features = [bit for bit in range(256) if bitmap >> bit & 1]
        table = self.tail[:16 * len(features)]
        self.sections = dict(zip(features, struct.iter_unpack("=QQ", table)))

    def records(self) -> Iterator[tuple[int, bytearray]]:
        with self.path.open("rb") as file:
            file.seek(self.start)
            while file.tell() < self.start + self.size:
                header = file.read(8)
                kind, _, size = struct.unpack("=IHH", header)
                yield kind, bytearray(header + file.read(size - 8))

    def feed_as_pipe(self, pipe: int) -> None:
        """Writes what `perf record -o -` would have: no build ids, and the features first."""
        fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, 1 << 20)
        head = PIPE_HEADER + pack_record(HEADER_ATTR, self.attr + self.ids)
        for feature, (offset, size) in self.sections.items():
            at = offset - self.start - self.size
            if 3 <= feature <= 12:
                head += pack_record(HEADER_FEATURE,
                                    struct.pack("=Q", feature) + self.tail[at:at + size])
        os.write(pipe, head)
        with self.path.open("rb") as file:
            at, end = self.start, self.start + self.size
            while at < end:
                at += os.sendfile(pipe, file.fileno(), at, end - at)


def repeat(recording: Recording, times: int, folder: Path) -> Totals:
    """Plays a recording's samples several times over, later each time. No stack is new."""
    source = Source(recording.path)
    fields, = struct.unpack_from("=Q", source.attr, 24)
    time_at = 8 + 8 * (fields & (IDENTIFIER | IP | TID)).bit_count()
    stamps = [struct.unpack_from("=Q", record, time_at)[0]
              for kind, record in source.records() if kind == SAMPLE]
    length = max(stamps) - min(stamps) + INTERVAL
    with (folder / DATA).open("wb") as out:
        out.write(source.head)
        for turn in range(times):
            for kind, record in source.records():
                if kind == SAMPLE:
                    stamp, = struct.unpack_from("=Q", record, time_at)
                    struct.pack_into("=Q", record, time_at, stamp + turn * length)
                if kind in (SAMPLE, FINISHED_ROUND) or (turn == 0 and kind != EXIT):
                    out.write(record)
        size = out.tell() - source.start
        for offset, section_size in source.sections.values():
            out.write(struct.pack("=QQ", offset + size - source.size, section_size))
        out.write(source.tail[16 * len(source.sections):])
        out.seek(48)
        out.write(struct.pack("=Q", size))
    return {event: [count * times, weight * times]
            for event, (count, weight) in recording.totals.items()}


class Script:
    """Writes a pipe-mode recording of cpu-clock, by default with call chains."""

    def __init__(self, fields: int = IP | TID | TIME | CALLCHAIN | PERIOD, registers: int = 0,
                 copy_size: int = 0) -> None:
        sample_id_all, exclude_guest = 1 << 18, 1 << 20
        attr = struct.pack("=IIQQQQQ32xQI", 1, 128, 0, INTERVAL, fields, 0,
                           sample_id_all | exclude_guest, registers, copy_size).ljust(128, b"\0")
        self.parts = [PIPE_HEADER, pack_record(HEADER_ATTR, attr + struct.pack("=Q", 1))]
        if copy_size:
            self.parts.append(pack_record(HEADER_FEATURE, struct.pack("=QI8s", 6, 8, b"x86_64")))
        self.time = 10**9
        self.samples = 0

    def add(self, kind: int, pid: int, body: bytes, misc: int = MISC_USER) -> None:
        self.time += 1000
        trailer = b"" if kind == SAMPLE else struct.pack("=IIQ", pid, pid, self.time)
        self.parts.append(pack_record(kind, body + bytes(-len(body) % 8) + trailer, misc))
        if len(self.parts) % 2000 == 0:
            self.parts.append(pack_record(FINISHED_ROUND, b""))

    def execute(self, pid: int, name: str) -> None:
        self.add(COMM, pid, struct.pack("=II", pid, pid) + name.encode() + b"\0", MISC_EXEC)

    def life(self, kind: int, pid: int) -> None:
        self.add(kind, pid, struct.pack("=4IQ", pid, FIRST_PID, pid, FIRST_PID, self.time + 1000))

    def map(self, pid: int, start: int, size: int, path: str, offset: int) -> None:
        self.add(MMAP2, pid, struct.pack("=II3Q24xII", pid, pid, start, size, offset, 5, 2)
                 + path.encode() + b"\0")

    def sample(self, pid: int, addresses: Iterable[int]) -> None:
        chain = [CONTEXT_USER, *addresses]
        self.samples += 1
        self.add(SAMPLE, pid, struct.pack(f"=QII3Q{len(chain)}Q", chain[1], pid, pid,
                                          self.time + 1000, INTERVAL, len(chain), *chain))

    def save(self, folder: Path) -> Totals:
        (folder / DATA).write_bytes(b"".join(self.parts))
        return {"cpu-clock": [self.samples, self.samples * INTERVAL]}


def scatter(index: int, count: int) -> int:
    """Visits every number below `count` once, in no simple order."""
    return index * 2_654_435_761 % count


def real_code() -> tuple[str, int, int]:
    """The C library's path, and the file offset and the number of pages of its code."""
    found = re.search(r"^(\w+)-(\w+) r-xp (\w+) .*? (/\S*/libc[.-]\S*)$",
                      Path("/proc/self/maps").read_text(), re.M)
    if not found:
        raise Unavailable("this Python maps no C library")
    start, end, offset = (int(number, 16) for number in found.groups()[:3])
    return found[4], offset, (end - start) // PAGE


def processes(count: int, folder: Path) -> Totals:
    """A parent with 100 mappings forks each. Every other one execs; all live until the end."""
    script, (path, text, pages) = Script(), real_code()
    script.execute(FIRST_PID, "parent")
    for index in range(100):
        script.map(FIRST_PID, CODE + index * PAGE, PAGE, path, text + scatter(index, pages) * PAGE)
    children = range(FIRST_PID + 1, FIRST_PID + 1 + count)
    for pid in children:
        script.life(FORK, pid)
        if pid % 2:
            script.execute(pid, f"child{pid % 50}")
            script.map(pid, CODE, pages * PAGE, path, text)
        for turn in range(4):
            script.sample(pid, (CODE + scatter((pid + turn) % 64 * level + 1, 100 * PAGE)
                                for level in range(8, 0, -1)))
    for pid in children:
        script.life(EXIT, pid)
    return script.save(folder)


def mappings(count: int, folder: Path) -> Totals:
    """One process maps pages in scattered order, with a sample in the newest after each."""
    script, (path, text, pages) = Script(), real_code()
    script.execute(FIRST_PID, "mapper")
    starts = [CODE + 2 * PAGE * scatter(index, count) for index in range(count)]
    for index, start in enumerate(starts):
        script.map(FIRST_PID, start, PAGE, path, text + index % pages * PAGE)
        script.sample(FIRST_PID, (starts[index >> level] + 64 for level in range(6)))
    return script.save(folder)


def perf_map(count: int, folder: Path) -> Totals:
    """Unsorted entries, a tenth of which cover a neighbour, and a sample for every tenth."""
    script = Script()
    with (folder / f"perf-{FIRST_PID}.map").open("w") as out:
        for index in range(count):
            out.write(f"{CODE + 128 * scatter(index, count):x} {128 if index % 10 else 200:x} "
                      f"JS:*handler{index} /srv/app/module{index % 997}.js:{index % 800}:9\n")
    script.execute(FIRST_PID, "jit")
    script.map(FIRST_PID, CODE, 128 * count, "//anon", CODE)
    for index in range(0, count, 10):
        script.sample(FIRST_PID, (CODE + 128 * scatter(index >> 3 * level, count) + 9
                                  for level in range(6)))
    return script.save(folder)


def server(rounds: int, folder: Path) -> Totals:
    """256 CPUs, each with 1 MB of stack copies a round. perf drains one buffer after another."""
    cpus, per_buffer, copy_size, bp_sp_ip = 256, 120, 8192, 0b111 << 6
    script = Script(IP | TID | TIME | PERIOD | REGS_USER | STACK_USER, bp_sp_ip, copy_size)
    script.execute(FIRST_PID, "server")
    script.map(FIRST_PID, CODE, PAGE, "//anon", CODE)
    copy = struct.pack(f"=5Q{copy_size}xQ", 2, 0, 0x7fff0000, CODE, copy_size, 512)
    with (folder / DATA).open("wb") as out:
        out.writelines(script.parts)
        for turn in range(rounds):
            for cpu in range(cpus):
                start = 2 * 10**9 + (2 * cpus * turn + cpu) * per_buffer * INTERVAL // (2 * cpus)
                out.writelines(pack_record(SAMPLE, struct.pack(
                    "=QII2Q", CODE, FIRST_PID, FIRST_PID + cpu, start + index * INTERVAL,
                    INTERVAL) + copy, MISC_USER) for index in range(per_buffer))
            out.write(pack_record(FINISHED_ROUND, b""))
    samples = rounds * cpus * per_buffer
    return {"cpu-clock": [samples, samples * INTERVAL]}


def distinct_stacks(count: int, folder: Path) -> Totals:
    """Each sample has 30 outer frames that it shares, and 10 of its own, in 20,000 functions."""
    generator, functions, script = random.Random(1), 20_000, Script()
    with (folder / f"perf-{FIRST_PID}.map").open("w") as names:
        names.writelines(f"{CODE + 64 * index:x} 40 app.part{index % 97}.Step{index}.run\n"
                         for index in range(functions))
    script.execute(FIRST_PID, "server")
    script.map(FIRST_PID, CODE, 64 * functions, "//anon", CODE)
    addresses = struct.pack("=400000Q", *(CODE + 8 * generator.randrange(8 * functions) + 1
                                          for _ in range(400_000)))
    with (folder / DATA).open("wb") as out:
        out.writelines(script.parts)
        for index in range(count):
            inner, outer = 8 * generator.randrange(399_990), 240 * generator.randrange(2000)
            chain = addresses[inner:inner + 80] + addresses[outer:outer + 240]
            out.write(pack_record(SAMPLE, chain[:8] + struct.pack(
                "=II4Q", FIRST_PID, FIRST_PID + index % 200, 2 * 10**9 + 1000 * index, INTERVAL, 41,
                CONTEXT_USER) + chain, MISC_USER))
            if index % 20_000 == 0:
                out.write(pack_record(FINISHED_ROUND, b""))
    return {"cpu-clock": [count, count * INTERVAL]}

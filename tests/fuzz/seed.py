"""Fills the fuzzers' corpus folders from the fixtures: seed.py FOLDER."""
import gzip
import struct
import subprocess
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))
import go_tables  # noqa: E402
import synth  # noqa: E402
from harness import SPCONVERT, TESTDATA  # noqa: E402
from spool_format import uncompressed  # noqa: E402
from synth import KERNEL, MS, USER, Event, Recording  # noqa: E402


def varied_recording(**options):
    """One of each kind of record and sample."""
    usual = synth.USUAL
    recording = Recording(
        Event(), synth.sched_switch(), synth.sched_waking(),
        Event("cpu_core/cycles/u", 0, fields=usual | synth.READ | synth.BRANCH_STACK,
              read_format=synth.READ_GROUP | synth.READ_ID, branch_type=1 << 11),
        Event("offcpu-time", config=10, fields=usual | synth.RAW), **options)
    recording.kernel(2**63, 0x1000)
    recording.ksymbol(2**63 + 0x2000, 16, "bpf_prog")
    recording.comm(10, "app", MS, is_exec=True)
    for number, path in enumerate(("/app", "//anon", "[vdso]", "/jit-10.dump"), 1):
        recording.mmap(10, number << 12, 0x1000, path, 2 * MS)
    recording.fork(20, 10, 3 * MS)
    recording.sample(20, 4 * MS, [KERNEL, 2**63, synth.DEFERRED, 1])
    recording.sched_switch(20, 5 * MS, [USER, 0x1010, 0x2010], to=10)
    recording.sched_waking(10, 6 * MS, 20)
    recording.round()
    recording.switch(20, 7 * MS, out=False)
    recording.deferred(20, 8 * MS, 1, [0x3010])
    recording.sample(10, 9 * MS, event=3, counters=[1, 5, 103], branches=[1, 0x1010, 0x1020, 0])
    recording.sample(10, 10 * MS, event=4, raw=struct.pack("<II3Q", 10, 10, MS, 1, 0x1010))
    recording.lost(11 * MS, 3)
    recording.throttle(10, 12 * MS)
    recording.exit(20, 13 * MS)
    return recording


def recordings():
    yield from (path.read_bytes() for path in sorted(TESTDATA.glob("*.data")))
    for options in ({}, {"order": ">", "command": "perf record -a"}):
        recording = varied_recording(**options)
        yield from (recording.as_file(), recording.as_pipe(), gzip.compress(recording.as_file()))
        recording.compress(83)
        yield recording.as_pipe()


def converted(output_format):
    for recording in recordings():
        yield subprocess.run([SPCONVERT, "-", "-q", "--debug-dir", TESTDATA, "-f", output_format,
                              "-o", "-"], input=recording, capture_output=True, check=True).stdout


def jitdump():
    def record(kind, body):
        return struct.pack("<IIQ", kind, 16 + len(body), MS) + body
    return (struct.pack("<6I2Q", 0x4A695444, 1, 40, 62, 0, 10, 0, 0)
            + record(2, struct.pack("<3QII", 0x1000, 1, 0x1000, 7, 0) + b"a.js\0")
            + record(0, struct.pack("<II4Q", 10, 10, 0x1000, 0x1000, 1, 1) + b"py::f:a.py\0\xc3")
            + record(1, struct.pack("<II5Q", 10, 10, 0x2000, 0x1000, 0x2000, 2, 1)))


def line_program():
    """Version 4, without files: an address, a row, a line's advance, two rows and the end."""
    fields = bytes([1, 1, 1, 251, 14, 13, 0, 1, 1, 1, 1, 0, 0, 0, 1, 0, 0, 1, 0, 0])
    unit = (struct.pack("<HI", 4, len(fields)) + fields
            + b"\0\x09\x02" + struct.pack("<Q", 0x1000)
            + b"\x01\x03\x7f\x4b\x59\x02\x04\0\x01\x01")
    return struct.pack("<I", len(unit)) + unit


def main():
    seeds = {
        "perf_data": recordings(),
        "spool": (uncompressed(spool) for spool in converted("spool")),
        "stackpulse": converted("stackpulse"),
        # A saved return address; a PLT's expression; a signal frame's; a branch.
        "cfi": (b"\0\x90\x01", b"\0\x90\x01\x0f\x0b\x77\x08\x80\0\x3f\x1a\x3b\x2a\x33\x24\x22",
                b"\0\x0f\x03\x77\x08\x06\x10\x10\x02\x77\x10", b"\2\x0f\x06\x31\x31\x28\0\0\x96"),
        "dwarf": [(TESTDATA / "steps").read_bytes()],
        "go_table": [go_tables.program(release, 3, **options) for release in go_tables.MAGIC
                     for options in ({}, {"word": 4, "order": ">", "relocated": True})],
        # Two entries of the index, and a Thumb function that they describe.
        "exidx": [b"\x80" + struct.pack("<4I5H", 0, 0x8003a8b0, 64, 1,
                                        0xb510, 0xb084, 0x4798, 0xb004, 0xbd10)],
        "jitdump": [jitdump()],
        "line_program": [line_program()],
        "perf_map": [b"1000 10 py::f:a.py\r\n0x1008 0x20 JS:*g\n\n2000 1 cu"],
        "kallsyms": [b"ffffffff81000000 T _text\nffffffff81000010 t f\nffffffffc000 t g\t[m]\n"],
    }
    for target, inputs in seeds.items():
        folder = Path(sys.argv[1], target)
        folder.mkdir(parents=True, exist_ok=True)
        for number, data in enumerate(inputs):
            (folder / f"seed-{number}").write_bytes(data)


if __name__ == "__main__":
    main()

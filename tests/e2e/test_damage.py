"""Bad input: what is whole converts with a warning, and anything else is one clear error."""
import fcntl
import gzip
import os
import random
import resource
import struct
import subprocess
import time

import synth
from harness import SPCONVERT, TESTDATA, TOOLS, Case, need_perf
from synth import MS, USER, Event, Recording

F_SETPIPE_SZ = 1031


def plain(samples=100):
    recording = Recording()
    recording.comm(10, "app")
    for step in range(1, samples + 1):
        recording.sample(10, step * MS, [USER, 0x1000 + step])
    return recording


class Damage(Case):
    def write(self, data, name="input"):
        (self.dir / name).write_bytes(data)
        return name

    def refused(self, data, *words, **options):
        """Checks for one line that names the file and holds the words, and for no output."""
        name = data if isinstance(data, str) else self.write(data)
        result = self.spconvert(name, "-o", "out.pftrace", status=1, **options)
        self.assertRegex(result.err, rf"\Aspconvert: {name}: [^\n]+\n\Z")
        for word in words:
            self.assertIn(word, result.err)
        self.assertFalse((self.dir / "out.pftrace").exists())

    def survivors(self, data):
        report = self.report(self.write(data))
        return report["events"][0]["samples"], {w["code"]: w["message"] for w in report["warnings"]}


class NotARecording(Damage):
    def test_missing_empty_and_foreign_files(self):
        self.refused("absent", "No such file")
        self.refused(b"", "empty")
        self.refused(b"app 10 1.000: 1000 cpu-clock:\n\t1010 main\n", "perf script", "perf.data")
        self.refused((TESTDATA / "steps").read_bytes(), "a program")
        self.refused(b"\xfd7zXZ\0\0", "xz")
        self.refused(bytes(range(256)), "neither")
        self.refused(gzip.compress(b""), "empty")
        (self.dir / "folder").mkdir()
        self.refused("folder", "directory")

    def test_a_file_that_may_not_be_read(self):
        if os.geteuid() == 0:
            self.skipTest("root may read any file")
        (self.dir / self.write(plain().as_file())).chmod(0)
        self.refused("input", "Permission denied", "sudo")

    def test_perf_stat_record(self):
        need_perf()
        self.run_program("perf", "stat", "record", "-e", "cpu-clock", "-o", "stat.data", "true")
        self.refused("stat.data", "perf stat", "perf record")

    def test_a_recording_without_samples_is_no_success(self):
        self.refused(plain(0).as_file(), "no samples")
        self.refused(plain(0).as_pipe(), "no samples")


class CutAndDamaged(Damage):
    def test_a_cut_anywhere_yields_all_the_whole_records(self):
        recording = plain(6)
        for data in (recording.as_file(), recording.as_pipe()):
            ends = [data.index(record) + len(record) for record in recording.records[1:]]
            for size in [*range(1, len(data), 23), *ends, len(data) - 1]:
                with self.subTest(size=size):
                    whole = sum(end <= size for end in ends)
                    if whole == 0:
                        self.refused(data[:size])
                        continue
                    count, warnings = self.survivors(data[:size])
                    self.assertEqual(count, whole)
                    # A pipe that is cut between two records is a whole, shorter recording.
                    if data[8] != 16 or size not in ends:
                        self.assertRegex(warnings["truncated-input"], r"offset \d+")

    def test_a_killed_perf_leaves_an_unfinished_recording(self):
        recording = plain()
        data = bytearray(recording.as_file())
        del data[data.index(recording.records[50]) + 10:]
        data[48:56] = bytes(8)
        count, warnings = self.survivors(data)
        self.assertEqual(count, 49)
        self.assertIn("unfinished", warnings["unfinished-recording"])

    def test_garbage_in_the_feature_table(self):
        recording = plain()
        data = bytearray(recording.as_file())
        table = data.index(recording.records[-1]) + len(recording.records[-1])
        for garbage in (b"\xff" * 64, random.Random(1).randbytes(64), struct.pack("<QQ", 8, 99)):
            data[table:table + len(garbage)] = garbage
            count, warnings = self.survivors(data)
            self.assertEqual(count, 100)
            self.assertIn(f"offset {table}", warnings["damaged-input"])

    def test_a_record_of_no_size_ends_the_records(self):
        recording = plain()
        recording.records.insert(31, bytes(8))
        count, warnings = self.survivors(recording.as_file())
        self.assertEqual(count, 30)
        offset = recording.as_file().index(recording.records[32]) - 8
        self.assertIn(f"offset {offset}", warnings["damaged-input"])

    def test_a_malformed_sample_is_skipped_alone(self):
        recording = plain()
        sample = recording.records[7]
        recording.records[7] = sample[:56] + struct.pack("<Q", 2**61) + sample[64:]
        count, warnings = self.survivors(recording.as_file())
        self.assertEqual(count, 99)
        self.assertIn("1 malformed record", warnings["damaged-input"])

    def test_a_wrong_size_inside_compressed_data(self):
        for size in (0, 60000):
            recording = plain()
            recording.records.insert(41, struct.pack("<IHH", 9, 0, size))
            recording.compress()
            count, warnings = self.survivors(recording.as_file())
            self.assertEqual(count, 40)
            self.assertIn("compressed data", warnings["damaged-input"])

    def test_perf_may_keep_what_its_last_compressed_record_cannot_hold(self):
        recording = plain(2000)
        recording.compress(piece=65527)
        del recording.records[1:]
        count, warnings = self.survivors(recording.as_file())
        self.assertGreater(count, 500)
        self.assertNotIn("damaged-input", warnings)
        self.assertIn("perf compressed but did not write", warnings["truncated-input"])

    def test_compressed_records_that_are_not_zstd(self):
        recording = plain(0)
        recording.add(81, b"not zstd at all!")
        self.refused(recording.as_file(), "no samples could be read", "offset")

    def test_a_cut_gzip_file(self):
        for data in (plain(5000).as_file(), plain(5000).as_pipe()):
            packed = gzip.compress(data)
            count, warnings = self.survivors(packed[:len(packed) // 2])
            self.assertIn(count, range(2000, 3000))
            self.assertIn("truncated-input", warnings)

    def test_a_gzip_checksum_that_fails(self):
        for data in (plain().as_file(), plain().as_pipe()):
            packed = bytearray(gzip.compress(data))
            packed[-6] ^= 1
            self.assertTrue({"damaged-input", "truncated-input"} & set(self.survivors(packed)[1]))

    def test_a_file_that_shrinks_while_it_is_read(self):
        # The conversion stalls on its verbose output, which is a full pipe, until the file is cut.
        recording = plain(1)
        recording.add(200)
        recording.records += recording.records[1:2] * 300_000
        path = recording.write(self.dir / "input")
        reader, writer = os.pipe()
        os.write(writer, bytes(fcntl.fcntl(writer, F_SETPIPE_SZ, 4096)))
        with subprocess.Popen([SPCONVERT, "input", "-v", "-j1"], cwd=self.dir, env=self.env,
                              stderr=writer) as process, open(reader, "rb") as messages:
            os.close(writer)
            self.wait_until_it_writes(process)
            os.truncate(path, 1000)
            self.assertIn(b"shrank", messages.read())
        self.assertEqual(process.returncode, 1)

    def wait_until_it_writes(self, process):
        for _ in range(600):
            with open(f"/proc/{process.pid}/wchan") as wchan:
                if "pipe_w" in wchan.read():
                    return
            time.sleep(0.05)
        process.kill()
        self.skipTest("this kernel does not show what a process waits for")


class Limits(Damage):
    def refused_under_a_cap(self, data, *words):
        def cap():
            resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))
        # A sanitizer reserves terabytes of address space.
        is_sanitized = "sanitize" in os.environ.get("CC", "")
        self.refused(data, "limit", *words, preexec_fn=None if is_sanitized else cap)

    def test_too_many_events(self):
        recording = Recording(*[Event("")] * 4097)
        self.refused_under_a_cap(recording.as_file(), "4096 events")
        self.refused_under_a_cap(recording.as_pipe(), "4096 events")

    def test_a_cpu_number_past_the_limit(self):
        recording = plain()
        recording.sample(10, MS, [USER, 1], cpu=2**31)
        self.refused_under_a_cap(recording.as_file(), "CPUs")

    def test_a_zstd_window_past_the_limit(self):
        frame = bytearray(synth.zstd_frame(plain().as_pipe()))
        frame[5] = 21 << 3
        self.refused_under_a_cap(frame, "window")

    def test_a_decompression_bomb(self):
        # Runs of one byte, which is a valid record of an unknown type, for 100 GB.
        run = struct.pack("<I", 128 * 1024 << 3 | 2)[:3] + b"\x7f"
        self.refused_under_a_cap(
            synth.zstd_frame(plain().as_pipe(), finished=False) + run * 800_000, "decompression")
        recording = plain()
        recording.compress()
        for _ in range(50):
            recording.add(81, run * 16000)
        self.refused_under_a_cap(recording.as_file(), "decompression")

    def test_sizes_that_the_file_cannot_hold_cost_nothing(self):
        data = bytearray(plain().as_file())
        data[32:40] = struct.pack("<Q", 2**40)
        self.refused(data, "list of events")

    def test_paths_in_a_recording_never_open_a_fifo(self):
        os.mkfifo(self.dir / "jit-10.dump")
        recording = plain()
        recording.mmap(10, 0x1000, 0x1000, str(self.dir / "jit-10.dump"))
        self.assertEqual(self.survivors(recording.as_file())[0], 100)


class Mutations(Damage):
    def test_seeded_mutations_and_cuts_never_crash(self):
        generator = random.Random(2026)
        seeds = [path.read_bytes() for path in sorted(TESTDATA.glob("*.data"))]
        seeds += [path.read_bytes() for path in sorted(TESTDATA.glob("*.spool"))]
        names = []
        for number in range(600):
            data = bytearray(seeds[number % len(seeds)])
            for _ in range(generator.choice((1, 2, 16))):
                width = generator.choice((1, 2, 4, 8))
                offset = generator.randrange(len(data) - width) // width * width
                data[offset:offset + width] = generator.choice(
                    (generator.randbytes(width), bytes(width), b"\xff" * width))
            cut = generator.randrange(len(data)) if number % 5 == 0 else len(data)
            names.append(self.write(data[:cut], f"{number}.data"))
        result = self.spconvert(*names, "-d", "out", "-f", "perfetto,firefox,pprof,folded,spool",
                                "--debug-dir", TESTDATA, "-q", status=None)
        self.assertIn(result.returncode, (0, 1), result.err[-2000:])
        self.assertGreater(len(list((self.dir / "out").glob("*.folded"))), 300)


class FailingAllocations(Damage):
    def fail_each(self, source, output_format):
        self.write(b"ffffffff81000000 T _text\nffffffff81000100 T first\n", "kallsyms")
        result = self.run_program(TOOLS / "fail_allocations", source, output_format)
        self.assertGreater(int(result.out), 50)

    def test_while_unwinding_and_naming(self):
        self.fail_each(TESTDATA / "steps-z.data", "firefox")

    def test_with_tracepoints_and_switches(self):
        self.fail_each(TESTDATA / "steps-sched.data", "perfetto")

    def test_through_gzip_to_a_spool(self):
        recording = plain()
        recording.mmap(10, 0x1000, 0x1000, "//anon", time=MS)
        recording.fork(20, 10, 2 * MS)
        recording.sample(20, 3 * MS, [synth.KERNEL, 2**63, synth.DEFERRED, 1])
        recording.deferred(20, 4 * MS, 1, [0x1010])
        self.fail_each(self.write(gzip.compress(recording.as_file())), "spool")

    def test_from_a_spool(self):
        for output_format in ("pprof", "folded", "stackpulse"):
            self.fail_each(TESTDATA / "version-1.spool", output_format)

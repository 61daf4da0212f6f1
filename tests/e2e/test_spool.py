"""The spool: it stands on its own, every released version opens, and damage is contained."""
import gzip
import shutil

import spool_format
from harness import TESTDATA, Case
from spool_format import END, TABLES, TIMELINE, assemble, chunks
from synth import MS, REGS_USER, STACK_USER, USER, USUAL, Event, Recording

FROZEN = TESTDATA / "version-1.spool"
FROZEN_STACKS = {
    ("steps", "_start", "run", "parse", "checksum", "mix"): 50251250,
    ("steps", "_start", "run", "render", "shade", "mix"): 150753750,
}
FROZEN_TOTALS = {
    "cpu-clock": (40, 201005000),
    "sched:sched_switch": (6, 6),
    "off-cpu": (6, 60464954),
}
SUFFIXES = (".pftrace", ".json.gz", ".pb.gz", ".folded", ".stackpulse")


class StandsAlone(Case):
    def outputs(self, source, *options):
        names = [f"out{suffix}" for suffix in SUFFIXES]
        self.spconvert(source, *options, *(word for name in names for word in ("-o", name)))
        return [(self.dir / name).read_bytes() for name in names]

    def test_with_the_binary_gone_it_gives_the_direct_conversions_bytes(self):
        for fixture in ("steps.data", "steps-sched.data"):
            for name in (fixture, "steps"):
                shutil.copy(TESTDATA / name, self.dir)
            levels = [("--symbols", level) for level in ("full", "names", "none")]
            direct = [self.outputs(fixture, *level) for level in levels]
            self.spconvert(fixture, "-o", "saved.spool")
            (self.dir / "steps").unlink()
            self.assertEqual([self.outputs("saved.spool", *level) for level in levels], direct)
            self.assertIn(b"shade;mix", direct[0][3])

    def test_a_copy_and_a_piped_one_are_the_same_spool(self):
        saved = self.spconvert(TESTDATA / "steps.data", "-f", "spool", "-o", "-").stdout
        for data in (saved, gzip.compress(saved)):
            copy = self.spconvert("-", "-f", "spool", "-o", "-", input=data).stdout
            self.assertEqual(copy, saved)

    def test_stack_copies_and_registers_reach_no_output(self):
        secret = b"password"
        recording = Recording(Event(fields=USUAL | REGS_USER | STACK_USER, register_mask=0x1c1,
                                    stack_size=64))
        recording.mmap(10, 0x400000, 0x1000, str(TESTDATA / "steps"))
        word = int.from_bytes(secret, "little")
        recording.sample(10, MS, ip=0x400200, registers=[word, word, 0x7000, 0x400200],
                         stack=secret * 8)
        recording.write(self.dir / "perf.data")
        self.assertEqual([sample.stack[0] for sample in self.samples("perf.data")], ["[truncated]"])
        spool = self.spconvert("perf.data", "-f", "spool", "-o", "-").stdout
        frames = [kind for chunk in chunks(spool) for kind, _ in spool_format.records(chunk)]
        self.assertEqual(frames.count(11), 2)
        self.assertNotIn(secret, spool_format.uncompressed(spool))

    def test_the_specification_suffices_to_read_it(self):
        spool = self.spconvert(TESTDATA / "steps-sched.data", "-f", "spool", "-o", "-").stdout
        (self.dir / "saved.spool").write_bytes(spool)
        theirs = spool_format.weights(spool)
        for event in ("cpu-clock", "off-cpu"):
            ours = self.folded("saved.spool", "--symbols", "names", "--event", event)
            self.assertEqual(sorted((key[1:4], weight) for key, weight in theirs.items()
                                    if key[0] == event),
                             sorted((key[:3], weight) for key, weight in ours.items()))


class Versions(Case):
    def test_version_1_opens_whole(self):
        self.assertEqual(self.folded(FROZEN), FROZEN_STACKS)
        self.assertEqual(self.totals(FROZEN), FROZEN_TOTALS)
        self.assertEqual(self.warnings(FROZEN), {})
        thread, = self.walk(FROZEN)[0]
        self.assertEqual((thread.name, thread.on_cpu + thread.off_cpu),
                         ("steps", thread.end - thread.start))

    def test_version_2_opens_whole(self):
        frozen = TESTDATA / "version-2.spool"
        self.assertEqual(self.folded(frozen, "--comm", "steps"),
                         {stack: 2 * weight for stack, weight in FROZEN_STACKS.items()})
        self.assertEqual(self.folded(frozen, "--cgroup", "/web"), {("waker", "0x1", "0xa"): MS})
        self.assertEqual(self.totals(frozen), {
            "cpu-clock": (84, 406010000), "sched:sched_switch": (7, 7),
            "sched:sched_waking": (1, 1), "off-cpu": (7, 63464954)})
        report = self.report(frozen)
        self.assertEqual(report["labels"], {"commit": "4f2a"})
        self.assertEqual([(run["name"], run["labels"]) for run in report["runs"]],
                         [("steps-sched.data", {}), ("steps.spool", {"stacks": "dwarf"}),
                          ("built.data", {})])
        self.assertEqual(sum(spool_format.weights(frozen.read_bytes()).values()),
                         406010000 + 7 + 1 + 63464954)

    def altered(self, kind, records):
        contents = [(chunk.kind, chunk.records) for chunk in chunks(FROZEN.read_bytes())]
        (self.dir / "new.spool").write_bytes(
            assemble(contents[:-1] + [(kind, records), (END, b"")]))
        return "new.spool"

    def test_unknown_even_kinds_are_skipped(self):
        for kind, records in ((8, b"anything"), (TABLES, b"\x64\2ab"), (TIMELINE, b"\x64\2ab")):
            self.assertEqual(self.folded(self.altered(kind, records)), FROZEN_STACKS)

    def test_unknown_odd_kinds_and_versions_are_refused(self):
        for kind, records in ((9, b""), (TABLES, b"\x65\2ab"), (TIMELINE, b"\x65\2ab")):
            self.assertIn("newer spconvert",
                          self.spconvert(self.altered(kind, records), status=1).err)
        (self.dir / "new.spool").write_bytes(FROZEN.read_bytes().replace(b"L\1", b"L\3", 1))
        self.assertIn("format version 3", self.spconvert("new.spool", status=1).err)

    def test_a_reference_to_nothing_is_an_error(self):
        result = self.spconvert(self.altered(TABLES, b"\x0d\3\0\xff\x7f"), status=1)
        self.assertIn("malformed stack", result.err)


class Expansion(Case):
    """A reader's limits grow with the file, so a smaller copy could exceed them."""

    def setUp(self):
        super().setUp()
        self.contents = [(chunk.kind, chunk.records) for chunk in chunks(FROZEN.read_bytes())][:-1]

    def test_tables_that_compress_very_well_open_again(self):
        zeros = b"\x64\x80\x80\x80\1" + bytes(2**21)  # A record that readers skip.
        (self.dir / "plain.spool").write_bytes(
            assemble(self.contents + [(TABLES, zeros)] * 20 + [(END, b"")]))
        saved = {self.spconvert("plain.spool", "-j", jobs, "-f", "spool", "-o", "-").stdout
                 for jobs in (1, 5)}
        self.assertEqual(len(saved), 1)
        spool = saved.pop()
        self.assertLess(len(spool), 2**22)
        self.assertEqual(self.folded("-", input=spool), FROZEN_STACKS)

        # Without the chunk that was left unpacked, only the damage makes this one large enough.
        plain = max(chunks(spool), key=lambda chunk: chunk.size)
        damaged = spool[:plain.offset] + b"?" + spool[plain.offset + 1:]
        self.spconvert("-", "-o", "copy.spool", input=damaged)
        self.assertEqual(self.folded("copy.spool"), FROZEN_STACKS)

    def test_a_copy_that_would_have_lost_too_much_is_not_written(self):
        counts = b"\1\x0e" + b"\x7f" * 5 + b"\x80\x80\x10" + b"\x7f" * 3 + bytes(3)
        (self.dir / "bad.spool").write_bytes(
            assemble(self.contents + [(8, bytes(2**17)), (TABLES, counts), (END, b"")]))
        self.assertEqual(self.folded("bad.spool"), FROZEN_STACKS)
        self.assertIn("lost definitions",
                      self.spconvert("bad.spool", "-o", "copy.spool", status=1).err)
        self.assertFalse((self.dir / "copy.spool").exists())


class DamagedSpools(Case):
    SAMPLES = 90_000

    def setUp(self):
        super().setUp()
        recording = Recording()
        for step in range(1, self.SAMPLES + 1):
            recording.sample(10 + step // 10000, step * MS, [USER, step // 8 + 1, 0x1000000])
        self.spconvert(recording.write(self.dir / "perf.data"), "-o", "whole.spool")
        self.spool = (self.dir / "whole.spool").read_bytes()
        self.chunks = list(chunks(self.spool))

    def survivors(self, data, code):
        """Checks that what remains is true, and survives a copy; returns how much it is."""
        (self.dir / "bad.spool").write_bytes(data)
        samples = self.samples("bad.spool")
        for sample in samples:
            self.assertIn(sample.stack[-1], (hex(sample.time // MS // 8 + 1), "[damaged]"))
            self.assertIn(sample.thread.tid, (10 + sample.time // MS // 10000, -1))
        self.spconvert("bad.spool", "-o", "copy.spool")
        self.assertEqual(self.folded("copy.spool"), self.folded("bad.spool"))
        for name in ("bad.spool", "copy.spool"):
            self.assertRegex(self.warnings(name)[code], r"offset \d+")
        return len(samples)

    def test_a_flipped_bit_costs_its_chunk_alone(self):
        self.assertGreater(len(self.chunks), 6)
        for chunk in self.chunks[:4]:
            data = bytearray(self.spool)
            data[chunk.offset + chunk.size // 2] ^= 4
            lost = sum(1 for _ in spool_format.records(chunk)) if chunk.kind == TIMELINE else 0
            self.assertEqual(self.survivors(data, "damaged-input"), self.SAMPLES - lost)

    def test_a_chunk_that_is_missing_or_repeated_is_noticed(self):
        chunk = next(chunk for chunk in self.chunks if chunk.kind == TIMELINE)
        end = chunk.offset + chunk.size
        self.assertLess(self.survivors(self.spool[:chunk.offset] + self.spool[end:],
                                       "damaged-input"), self.SAMPLES)
        self.assertEqual(self.survivors(self.spool[:end] + self.spool[chunk.offset:],
                                        "damaged-input"), self.SAMPLES)

    def test_a_cut_yields_the_whole_chunks(self):
        self.assertEqual(self.survivors(self.spool[:-24], "truncated-input"), self.SAMPLES)
        self.assertIn(self.survivors(self.spool[:len(self.spool) // 2], "truncated-input"),
                      range(10000, 60000))

    def test_nothing_usable_is_an_error(self):
        for size in (5, 10, 12, 100):
            (self.dir / "bad.spool").write_bytes(self.spool[:size])
            self.assertRegex(self.spconvert("bad.spool", status=1).err, "cut|ends")

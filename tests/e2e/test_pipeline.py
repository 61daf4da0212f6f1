"""The parallel import: what crosses its slices and batches comes out whole, and always the same."""
import random

from harness import Case
from scenes import T0, scheduled
from synth import MS, USER, Event, Recording

JOBS = 1, 2, 16


class Pipeline(Case):
    def test_remapped_code_and_long_gaps_across_batches(self):
        generator = random.Random(1)
        recording = scheduled()
        recording.mmap(10, 0x1000, 0x1000, "/sleeper")
        recording.sched_switch(10, T0, [USER, 0x1010, 0x1020])
        recording.switch(10, T0 + 1, out=True)
        expected = []
        for number in range(36000):
            now = T0 + 10 + number * 1000
            if number % 700 == 0:
                library = f"lib{number // 700}"
                recording.mmap(20, 0x1000, 0x1000, f"/{library}", time=now - 1)
            offsets = [generator.randrange(1, 40) for _ in range(3)]
            recording.sample((20, 20 + number % 5), now, [USER] + [0x1000 + o for o in offsets])
            expected.append(tuple(f"{library}+{offset:#x}" for offset in reversed(offsets)))
        recording.switch(10, T0 + 40 * MS + 1, out=False)
        path = recording.write(self.dir / "x.data")
        for jobs in JOBS:
            self.spconvert(path, f"-j{jobs}", "-o", f"{jobs}.spool")
        self.assertEqual(len({(self.dir / f"{jobs}.spool").read_bytes() for jobs in JOBS}), 1)
        samples = self.samples("16.spool")
        self.assertEqual([s.stack for s in samples if s.event == "cpu-clock"], expected)
        self.assertEqual([(s.weight, s.stack) for s in samples if s.event == "off-cpu"],
                         [(40 * MS, ("sleeper+0x20", "sleeper+0x10", "[blocked]"))])

    def test_a_loss_in_one_file_of_a_directory_hides_the_waits_in_another(self):
        recording = Recording(Event().having("context_switch"), cpus=4, command="perf record -a")
        recording.features[24] = recording.pack("Q", 1)
        (self.dir / "parts").mkdir()
        recording.write(self.dir / "parts" / "data")
        recording.sample(11, T0, [USER, 1], cpu=1)
        for number in range(12000):
            recording.sample(12, T0 + number * 70000, [USER, 1], cpu=0)
        recording.lost(T0 + 900 * MS, 5000, cpu=1)
        (self.dir / "parts" / "data.0").write_bytes(b"".join(recording.records))
        recording.records = []
        for time, out in (150, True), (400, False), (950, True), (970, False):
            recording.switch(10, T0 + time * MS, out, cpu=2)
        (self.dir / "parts" / "data.1").write_bytes(b"".join(recording.records))
        self.assertEqual(self.totals("parts")["off-cpu"], (1, 20 * MS))

    def test_forked_children_share_jit_frames_unless_they_have_a_map(self):
        parent, children = 5000000, range(5000001, 5000201)
        (self.dir / f"perf-{parent}.map").write_text("1000 100 inherited\n")
        (self.dir / f"perf-{children[7]}.map").write_text("1000 100 own\n")
        recording = Recording()
        recording.comm(parent, "app")
        recording.mmap(parent, 0x1000, 0x1000, "//anon")
        for number, child in enumerate(children, 1):
            recording.fork(child, parent, number * MS)
            recording.sample(child, number * MS + 1, [USER, 0x1010])
        path = recording.write(self.dir / "x.data")
        self.assertEqual(self.folded(path, "--jit-dir", "."),
                         {("app", "inherited"): 199 * MS, ("app", "own"): MS})
        self.assertEqual(len(self.report(path, "--jit-dir", ".")["binaries"]), 2)

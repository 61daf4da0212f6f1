"""Every way that the same records can be wrapped gives the same profile."""
import dataclasses
import gzip
import os
import resource
import struct
import threading

import synth
from harness import SPCONVERT, TESTDATA, Case, holds, need, need_perf, share
from synth import MS, USER, Event, Recording


def busy(*events, samples=200, **options):
    """Two processes on two CPUs, written as perf would: each CPU's records in turn."""
    recording = Recording(*events, **options)
    for pid in (10, 20):
        recording.comm(pid, f"app{pid}")
        recording.mmap(pid, 0x1000, 0x9000, f"/app{pid}")
    for first in range(1, samples, 20):
        for cpu in (1, 0):
            for number in range(first + cpu, first + 20, 2):
                recording.sample(10 + 10 * cpu, number * MS, [USER, 0x1000 + number % 7, 0x2000],
                                 cpu=cpu, period=number)
        recording.round()
    return recording


class Wrapping(Case):
    def profile(self, data, *options, through_pipe=False):
        """The Perfetto trace, which holds every time, thread and frame."""
        (self.dir / "input").write_bytes(data)
        source = {"input": data} if through_pipe else {}
        result = self.spconvert("-" if through_pipe else "input", "-o", "-", *options, **source)
        self.assertNotRegex(result.err, "cut short|damaged")
        return result.stdout

    def test_file_pipe_and_whole_compression_agree(self):
        recording = busy()
        expected = self.profile(recording.as_file())
        packings = {"plain": bytes, "gzip": gzip.compress, "zstd": synth.zstd_frame,
                    "two members": lambda data: gzip.compress(data[:99]) + gzip.compress(data[99:])}
        for mode, data in (("file", recording.as_file()), ("pipe", recording.as_pipe())):
            for packing, pack in packings.items():
                for through_pipe in (False, True):
                    with self.subTest(mode=mode, packing=packing, through_pipe=through_pipe):
                        self.assertEqual(self.profile(pack(data), through_pipe=through_pipe),
                                         expected)

    def test_inner_records_may_straddle_compressed_ones(self):
        expected = self.profile(busy(samples=20000).as_file())
        for kind, piece in ((81, 37), (81, 60000), (83, 1001)):
            recording = busy(samples=20000)
            recording.compress(kind, piece)
            for data in (recording.as_file(), recording.as_pipe()):
                for jobs in ("1", "3"):
                    with self.subTest(kind=kind, piece=piece, jobs=jobs):
                        self.assertEqual(self.profile(data, "-j", jobs), expected)

    def test_big_endian_files_of_either_word_size(self):
        expected = self.samples(busy())
        recording = busy(order=">")
        for data in (recording.as_file(8), recording.as_file(4), recording.as_pipe()):
            (self.dir / "big.data").write_bytes(data)
            self.assertEqual(self.samples("big.data"), expected)
            self.assertIn("synthetic", self.spconvert("big.data", "--info").out)

    def test_attrs_of_older_and_newer_versions(self):
        expected = self.samples(busy())
        for size in (64, 72, 96, 136, 144, 200):
            recording = busy(Event(size=size))
            (self.dir / "pipe.data").write_bytes(recording.as_pipe())
            self.assertEqual(self.samples(recording), expected)
            self.assertEqual(self.samples("pipe.data"), expected)

    def test_unknown_records_and_features_are_skipped_by_size(self):
        expected = self.profile(busy().as_file())
        recording = busy()
        for kind in (50, 200, 200):
            recording.records.insert(20, recording.encode(kind, b"\xff" * 21))
        recording.features[99] = b"from the future"
        for data in (recording.as_file(), recording.as_pipe()):
            self.assertEqual(self.profile(data), expected)
            self.assertNotIn("unknown", self.spconvert("input", "--info").err)
            details = self.spconvert("input", "--info", "-v").err
            self.assertEqual(details.count("unknown types"), 1)
            self.assertIn("feature 99", details)

    def test_aux_data_is_skipped_with_one_note(self):
        expected = self.profile(busy().as_file())
        recording = busy()
        for size in (64, 3_000_000):
            recording.records.insert(
                30, recording.encode(71, struct.pack("<Q32x", size)) + b"\x09" * size)
        for data, through_pipe in ((recording.as_file(), False), (recording.as_pipe(), True)):
            self.assertEqual(self.profile(data, through_pipe=through_pipe), expected)
            self.assertEqual(self.spconvert("input", "--info").err.count("AUX"), 1)

    def test_bytes_that_look_like_records_do_not_mislead_parallel_reading(self):
        recording = Recording(Event(fields=synth.USUAL | synth.RAW))
        recording.sample(99, MS, [USER, 1])
        decoy = bytes(4) + recording.records.pop() * 500
        for step in range(1, 100):
            recording.sample(10, step * MS, [USER, 0x1000], raw=decoy[:len(decoy) - 8 * step])
            # Later records lose their alignment too.
            recording.add(200, bytes(3 * (step == 70)))
        path = recording.write(self.dir / "decoys.data")
        self.assertEqual([(sample.thread.tid, sample.time) for sample in self.samples(path)],
                         [(10, step * MS) for step in range(1, 100)])
        expected = self.profile(recording.as_file(), "-j1")
        self.assertEqual(self.profile(recording.as_file(), "-j16"), expected)
        self.assertEqual(self.profile(recording.as_pipe(), through_pipe=True), expected)

    def test_an_event_may_be_declared_among_the_records(self):
        recording = Recording(Event(""), Event("", config=2))
        for step in range(1, 20000):
            recording.sample(10, step * MS, [USER, 0x1000], event=int(step > 100 and step % 2))
        late = recording.events.pop()
        recording.records.insert(100, recording.encode(
            64, recording.attr(late) + recording.words(late.ids)))
        (self.dir / "pipe.data").write_bytes(recording.as_pipe())
        self.assertEqual({name: samples for name, (samples, _) in self.totals("pipe.data").items()},
                         {"cpu-clock": 10049, "page-faults": 9950})

    def test_a_named_pipe_is_an_input(self):
        data = busy().as_pipe()
        os.mkfifo(self.dir / "fifo")
        writer = threading.Timer(0.3, (self.dir / "fifo").write_bytes, [data])
        writer.start()
        self.assertEqual(self.spconvert("fifo", "-o", "-").stdout, self.profile(data))
        writer.join()

    def test_compressed_fixture_has_its_stacks(self):
        stacks = self.folded(TESTDATA / "steps-z.data", "--symbols", "names")
        self.assertEqual(set(stacks), {("steps", "_start", "run", "parse", "checksum"),
                                       ("steps", "_start", "run", "render", "shade")})


class Directories(Case):
    def write_directory(self, cpus):
        recording = Recording(cpus=cpus)
        recording.features[24] = recording.pack("Q", 1)
        recording.comm(10, "app")
        recording.round()
        folder = self.dir / "threads.data"
        folder.mkdir()
        recording.write(folder / "data")
        for cpu in (0, 1):
            recording.records = []
            # Each library is mapped on one CPU, and sampled on the other.
            for step in range(1, 20000):
                if step % 2 == cpu:
                    recording.mmap(10, 0x1000, 0x1000, f"/lib{step % 3}", time=step * MS)
                else:
                    recording.sample(10, step * MS + 1, [USER, 0x1000], cpu=cpu)
            (folder / f"data.{cpu}").write_bytes(b"".join(recording.records))
        return folder

    def check_order(self, cpus):
        self.assertEqual([(s.time, s.module) for s in self.samples(self.write_directory(cpus))],
                         [(step * MS + 1, f"/lib{step % 3}") for step in range(1, 20000)])

    def test_files_of_one_cpu_each_are_merged_by_time(self):
        self.check_order(cpus=2)

    def test_files_of_several_cpus_are_merged_by_time(self):
        self.check_order(cpus=8)

    def write_parts(self, cpus, parts):
        """A part is its steps and its samples' filling. Each step maps and samples a library."""
        recording = Recording(Event(fields=synth.USUAL | synth.RAW), cpus=cpus)
        recording.features[24] = recording.pack("Q", 1)
        recording.comm(10, "app")
        folder = self.dir / "threads.data"
        folder.mkdir()
        recording.write(folder / "data")
        for number, (steps, filling) in enumerate(parts):
            recording.records = []
            for step in steps:
                recording.mmap(10, 0x1000, 0x1000, f"/lib{step}", time=step * MS)
                recording.sample(10, (step + 1) * MS - 1, [USER, 0x1000], raw=bytes(filling))
            (folder / f"data.{number}").write_bytes(b"".join(recording.records))
        return folder

    def test_files_of_several_cpus_need_no_temporary_space(self):
        # Each file holds two CPUs' buffers in turn, and together they exceed the memory budget.
        def steps(first):
            return [start + cpu + 4 * turn for start in range(first, 1000, 200) for cpu in (0, 1)
                    for turn in range(50)]
        folder = self.write_parts(4, [(steps(1), 60000), (steps(3), 60000)])
        self.env["TMPDIR"] = str(self.dir / "absent")
        self.assertEqual([sample.module for sample in self.samples(folder)],
                         [f"/lib{step}" for step in range(1, 1001)])

    def test_more_files_than_descriptors(self):
        folder = self.write_parts(600, [((first, first + 600), 0) for first in range(1, 601)])
        stacks = self.folded(folder, "-j256", preexec_fn=lambda: resource.setrlimit(
            resource.RLIMIT_NOFILE, (32, 32)))
        self.assertEqual(stacks, {("app", f"lib{step}+0x0"): MS for step in range(1, 1201)})

    def test_a_missing_file_is_reported(self):
        folder = self.write_directory(2)
        (folder / "data.0").unlink()
        self.assertIn("data.0 is missing", self.warnings(folder)["truncated-input"])

    def test_its_files_are_never_overwritten(self):
        folder = self.write_directory(2)
        before = (folder / "data.1").read_bytes()
        result = self.spconvert(folder, "-f", "folded", "-o", folder / "data.1", status=None)
        self.assertNotEqual(result.returncode, 0)
        self.assertEqual((folder / "data.1").read_bytes(), before)

    def test_the_header_alone_points_to_its_directory(self):
        result = self.spconvert(self.write_directory(2) / "data", status=1)
        self.assertIn("give the directory", result.err)


class Order(Case):
    def test_a_mapping_from_another_cpu_comes_before_later_samples(self):
        recording = Recording()
        recording.sample(10, 2 * MS, [USER, 0x1000])
        recording.round()
        recording.mmap(10, 0x1000, 0x1000, "/late", time=MS)
        recording.round()
        self.assertEqual([sample.module for sample in self.samples(recording)], ["/late"])

    def test_stragglers_are_kept_with_their_own_times(self):
        recording = busy()
        recording.sample(10, 5, [USER, 0x1000])
        samples = self.samples(recording)
        self.assertEqual((len(samples), min(sample.time for sample in samples)), (201, 5))

    def test_order_is_exact_without_rounds_beyond_the_memory_budget(self):
        recording = Recording(Event(fields=synth.USUAL | synth.RAW))
        for step in range(2000, 0, -1):
            recording.sample(10, step * MS + 1, [USER, 0x1000], raw=bytes(60000))
            recording.mmap(10, 0x1000, 0x1000, f"/lib{step}", time=step * MS)
        self.assertEqual([sample.module for sample in self.samples(recording)],
                         [f"/lib{step}" for step in range(1, 2001)])

    def test_overwrite_mode_dumps_its_samples_last_and_backwards(self):
        recording = Recording(Event().having("write_backward"))
        for step in (1, 2, 3):
            recording.mmap(10, 0x1000, 0x1000, f"/lib{step}", time=step * MS)
            recording.round()
        for step in (3, 2, 1):
            recording.sample(10, step * MS + 1, [USER, 0x1000])
        self.assertEqual([sample.module for sample in self.samples(recording)],
                         ["/lib1", "/lib2", "/lib3"])

    def test_small_rounds_behind_many_records_that_never_come_due(self):
        recording = Recording()
        for step in range(1000):
            recording.sample(20, 0xffffffff00000000 + step, [USER, 1])
        for step in range(1, 101):
            recording.sample(10, step * MS, [USER, 1])
            recording.round()
        samples = self.samples(recording)
        self.assertEqual([sample.thread.tid for sample in samples], [10] * 100 + [20] * 1000)
        self.assertEqual([sample.time for sample in samples[:100]], list(range(MS, 101 * MS, MS)))

    def test_tail_synthesize_lists_the_mappings_last(self):
        recording = Recording(command="perf record -g --tail-synthesize -p 10")
        for step in (1, 2, 3):
            recording.sample(10, step * MS, [USER, 0x1000])
            recording.round()
        recording.mmap(10, 0x1000, 0x1000, "/app")
        self.assertEqual([sample.module for sample in self.samples(recording)], ["/app"] * 3)

    def test_tail_synthesize_shows_in_the_records_when_the_command_line_is_bare(self):
        recording = Recording(command="/usr/bin/perf")
        recording.add(82)
        for step in (1, 2, 3):
            recording.sample(10, step * MS, [USER, 0x1000])
            recording.round()
        recording.thread_map([10])
        recording.mmap(10, 0x1000, 0x1000, "/app")
        self.assertEqual([sample.module for sample in self.samples(recording)], ["/app"] * 3)

    def test_without_trailers_file_order_holds(self):
        recording = Recording(dataclasses.replace(Event(), flags=()))
        for step in (1, 2):
            recording.mmap(10, 0x1000, 0x1000, f"/lib{step}")
            recording.sample(10, step * MS, [USER, 0x1000])
        self.assertEqual([sample.module for sample in self.samples(recording)], ["/lib1", "/lib2"])


class Descriptions(Case):
    def test_a_recording_of_some_cpus_shows_without_its_command_line(self):
        for ids, is_partial in (((100,), True), ((100, 101), False)):
            recording = Recording(Event(ids=ids).having("context_switch"), command="/usr/bin/perf")
            recording.thread_map([-1])
            recording.sample(10, MS, [USER, 0x1000])
            recording.switch(10, 2 * MS, out=True, other=0)
            recording.switch(10, 3 * MS, out=False, other=0)
            warnings = self.warnings(recording.write(self.dir / "perf.data"))
            self.assertEqual("only some CPUs" in warnings.get("no-off-cpu-data", ""), is_partial)

    def test_a_recording_of_all_cpus_has_all_mappings_without_its_command_line(self):
        for ids, outcome in ((100,), "unverified"), ((100, 101), "broken_chain"):
            recording = Recording(Event(ids=ids).having("mmap"), command="/usr/bin/perf")
            recording.thread_map([-1])
            recording.mmap(10, 0x400000, 0x1000, "/app")
            recording.sample(10, MS, [USER, 0x400010, 0x10303, 0x10303])
            self.assertEqual(self.samples(recording)[0].unwind, outcome)

    def test_a_filter_on_sched_switch_shows_without_its_command_line(self):
        for is_filtered in (True, False):
            recording = Recording(synth.sched_switch(ids=(100, 101)), command="/usr/bin/perf")
            recording.thread_map([-1])
            for step in range(1, 20, 2):
                recording.sched_switch(10, step * MS, [USER, 0x1000], to=20)
                if not is_filtered:
                    recording.sched_switch(20, (step + 1) * MS, [USER, 0x1000], to=10)
            warnings = self.warnings(recording.write(self.dir / "perf.data"))
            self.assertEqual("--filter" in warnings.get("no-off-cpu-data", ""), is_filtered)

    def test_mappings_that_perf_gave_up_on_are_reported(self):
        recording = Recording()
        recording.mmap(10, 0x1000, 0x1000, "/app", misc=synth.MMAP_TIMEOUT)
        recording.sample(10, MS, [USER, 0x1000])
        self.assertRegex(self.warnings(recording.write(self.dir / "perf.data"))["missing-mappings"],
                         "process 10.*--proc-map-timeout")


class Recorded(Case):
    def check_ladder(self, recording, totals_from=None):
        self.assertEqual(self.totals(recording)["cpu-clock"],
                         self.perf_totals(totals_from or recording)["cpu-clock"])
        stacks = self.folded(recording)
        self.assertGreater(share(stacks, lambda stack: holds(stack, "main", "outer")), 0.9)
        self.assertEqual(self.warnings(recording), {})

    def record_ladder(self, *options):
        need_perf("-e", "cpu-clock", *options)
        return self.record(*options, "--call-graph", "dwarf", self.compile("ladder.c"))

    def test_perf_record_z(self):
        self.check_ladder(self.record_ladder("-z"))

    def test_perf_record_threads(self):
        self.check_ladder(self.record_ladder("--threads"))

    def test_a_file_that_zstd_packed(self):
        recording = self.record_ladder()
        self.run_program(need("zstd"), recording)
        self.check_ladder("perf.data.zst", totals_from=recording)

    def test_a_live_pipe_equals_its_saved_copy(self):
        need_perf("-e", "sched:sched_switch", "-z")
        self.compile("ladder.c")
        script = ("perf record --no-bpf-event -z -e cpu-clock/freq=999/ -e sched:sched_switch "
                  '--switch-events --call-graph dwarf -o - ./ladder | tee saved | "$0" - -o -')
        live = self.run_program("sh", "-c", script, SPCONVERT).stdout
        self.assertEqual(live, self.spconvert("saved", "-o", "-").stdout)
        self.assertGreater(share(self.folded("saved"), lambda stack: "outer" in stack), 0.9)

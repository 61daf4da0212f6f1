"""stackpulse spools in and out, judged by an encoder and a decoder of the tests' own."""
import collections
import gzip
import json
import os
import random
import re

import synth
from harness import Case, need
from naming import NamingCase, named, names_in
from pulse import KERNEL, ROOT, TRUNCATED, Decoded, Spool, unsigned, zigzag

MS = 1_000_000
KERNEL_TEXT = 0xffffffff81000000


def display(frame):
    """What a frame is called when no binary is found."""
    if not frame:
        return "[truncated]"
    if not frame.path or frame.path == "//anon":
        return hex(frame.address)
    return f"{os.path.basename(frame.path)}+{frame.offset:#x}"


def tally(decoded):
    return collections.Counter((sample.time, sample.pid, sample.tid, *map(display, sample.frames))
                               for sample in decoded.samples)


def as_the_format_holds(stacks):
    """Drops thread names, the vDSO's names, and unnamed frames' offsets, which move by one."""
    result = collections.Counter()
    for stack, weight in stacks.items():
        names = ("[vdso]" if "vdso" in name else re.sub(r"0x\w+$", "", name) for name in stack[1:])
        result[tuple(names)] += weight
    return result


def random_spool(seed):
    """Crowds a few addresses with modules that come and go, and shares frames among processes."""
    rng = random.Random(seed)
    spool = Spool(version=2 + seed % 2)
    spool.stack([spool.frame(0, TRUNCATED)])
    for step in range(3000):
        pid, action = rng.randint(1, 3), rng.random()
        start, modules = 0x1000 + 16 * rng.randrange(40), spool.counts[1]
        if action < 0.06:
            is_kernel = rng.random() < 0.2
            spool.module(pid, start, start + 16 * rng.randrange(12), f"/m/lib{step}.so",
                         offset=0 if is_kernel else 4096 * rng.randrange(3), is_kernel=is_kernel)
        elif action < 0.10 and modules:
            spool.deactivate(rng.randrange(max(modules - 20, 0), modules))
        elif action < 0.11:
            spool.deactivate_process(pid)
        elif action < 0.5:
            frame = spool.frame(start + rng.choice([-1, 0, 7]), rng.choice([1, 1, 9, 3, 7]))
            spool.stack([frame], rng.choice([ROOT, rng.randrange(spool.counts[3])]))
        else:
            spool.sample(pid, rng.randrange(spool.counts[3]), tid=pid + rng.choice([0, 10]))
    return spool


def simple_spool(**header):
    spool = Spool(**header)
    module = spool.module(7, 0x1000, 0x2000, "/absent/app", offset=0x5000)
    spool.samples(7, [spool.frame(0x5010, module=module), spool.frame(0x1020)], 2)
    return spool


class StackpulseCase(Case):
    def save(self, spool, name="in.stackpulse"):
        return spool.save(self.dir / name)

    def stacks(self, spool, *arguments):
        """The number of samples of each stack, without thread names."""
        counts = collections.Counter()
        for stack, weight in self.folded(self.save(spool), *arguments).items():
            counts[stack[1:]] += weight / MS
        return counts

    def export(self, *arguments):
        self.spconvert(*arguments, "-o", "out.stackpulse")
        return Decoded((self.dir / "out.stackpulse").read_bytes())


class Reading(StackpulseCase):
    def test_each_version_weighs_samples_by_the_interval(self):
        for version in 1, 2, 3:
            path = self.save(simple_spool(version=version, interval_us=250))
            self.assertEqual(self.folded(path), {("app", "app+0x5010", "app+0x5020"): 500_000})
            event, = self.report(path)["events"]
            self.assertEqual([event[key] for key in ("name", "unit", "samples", "weight")],
                             ["cpu-clock", "nanoseconds", 2, 500_000])

    def test_without_an_interval_samples_are_counted_and_not_called_time(self):
        event, = self.report(self.save(simple_spool(interval_us=0)))["events"]
        self.assertEqual((event["name"], event["unit"], event["weight"]), ("samples", "count", 2))

    def test_a_pipe_and_gzip_give_the_same(self):
        spool = random_spool(0)
        self.assertEqual(self.folded("-", input=gzip.compress(spool.data)),
                         self.folded(self.save(spool)))

    def test_unpinned_frames_follow_the_rules_of_the_format(self):
        for seed in range(6):
            spool = random_spool(seed)
            expected = collections.Counter(tuple(map(display, sample.frames))
                                           for sample in Decoded(spool.data).samples)
            self.assertEqual(self.stacks(spool), expected)

    def test_a_frame_keeps_the_module_of_its_definition(self):
        spool = Spool()
        early = spool.frame(0x1010)
        old = spool.module(7, 0x1000, 0x2000, "/absent/old")
        in_old = spool.frame(0x1010)
        new = spool.module(7, 0x1000, 0x2000, "/absent/new")
        in_new = spool.frame(0x1010)
        spool.deactivate(new)
        uncovered = spool.frame(0x1010)
        spool.deactivate_process(7)
        frames = [early, in_old, in_new, uncovered, spool.frame(0x1010), spool.frame(8, module=old)]
        stack = spool.stack(frames)
        spool.sample(7, stack)
        spool.sample(8, stack)
        self.assertEqual(self.stacks(spool), {
            ("0x1010", "old+0x10", "new+0x10", "old+0x10", "0x1010", "old+0x8"): 1,
            ("0x1010",) * 5 + ("old+0x8",): 1})

    def test_a_hundred_thousand_modules_at_one_address(self):
        spool = Spool()
        spool.module(7, 0x1000, 0x3000, "/absent/below")
        stacks = []
        for _ in range(100_000):
            spool.deactivate(spool.module(7, 0x1000, 0x2000, "/absent/plugin"))
            stacks.append(spool.stack([spool.frame(0x1800)]))
        for stack in stacks:
            spool.sample(7, stack)
        self.assertEqual(self.stacks(spool), {("below+0x800",): 100_000})

    def test_names_come_from_elf_with_nothing_subtracted_again(self):
        binary = self.compile("ladder.c", "-no-pie")
        symbols = dict(re.findall(r"(\w+) T (\w+)", self.run_program(need("nm"), binary).out))
        address = {name: int(value, 16) for value, name in symbols.items()}
        segment = re.search(r"LOAD +(\w+) +(\w+) +\w+ +(\w+) +\w+ +R E",
                            self.run_program(need("readelf"), "-lW", binary).out)
        offset, start, size = (int(value, 16) for value in segment.groups())
        status = binary.stat()
        spool = Spool()
        module = spool.module(7, start, start + size, f"{binary} (deleted)", offset, status.st_ino,
                              (os.major(status.st_dev), os.minor(status.st_dev)))
        spool.samples(7, [spool.frame(address["outer"]),
                          spool.frame(address["middle"] - start + offset, module=module),
                          spool.frame(address["leaf"])])
        self.assertEqual(self.folded(self.save(spool), "--symbols", "names"),
                         {("ladder", "outer", "middle", "leaf"): MS})
        self.assertEqual([b["match"] for b in self.report("in.stackpulse")["binaries"]], ["inode"])

    def test_each_process_has_its_own_perf_map(self):
        spool = Spool()
        spool.module(7, 0x1000, 0x2000, "//anon")
        spool.module(8, 0x1000, 0x2000, "[anon:v8]", offset=0x1000)
        stack = spool.stack([spool.frame(0x9000), spool.frame(0x1010)])
        for pid in 7, 8:
            spool.sample(pid, stack)
            spool.add(6, 0, zigzag(pid), 1)
            (self.dir / f"perf-{pid}.map").write_text(f"9000 8 unmapped{pid}\n1010 8 hot{pid}\n")
        spool.deactivate_process(7)
        spool.samples(7, [spool.frame(0x1010)])
        self.assertEqual(self.stacks(spool),
                         {("unmapped7", "hot7"): 1, ("unmapped8", "hot8"): 1, ("hot7",): 1})

    def test_kernel_frames_are_named_only_from_a_table_that_is_given(self):
        spool = Spool()
        spool.samples(7, [spool.frame(KERNEL_TEXT + 0x100, KERNEL)])
        (self.dir / "table").write_text("".join(
            f"{KERNEL_TEXT + 0x100 * i:x} T {name}\n"
            for i, name in enumerate(["_text", "sys_work", "_etext"])))
        self.assertEqual(self.stacks(spool, "--kallsyms", "table"), {("sys_work",): 1})
        self.assertEqual(self.stacks(spool), {(hex(KERNEL_TEXT + 0x100),): 1})
        self.assertIn("--kallsyms", self.warnings("in.stackpulse")["missing-kernel-symbols"])

    def test_stacks_are_cut_at_8192_frames_and_keep_their_leaf_end(self):
        spool = Spool()
        frames = [spool.frame(1 + index) for index in range(8193)]
        spool.samples(7, [spool.frame(0, TRUNCATED), *frames[:8192]])
        spool.samples(7, frames[:8192])
        spool.samples(7, frames)
        names = tuple(hex(1 + index) for index in range(8193))
        self.assertEqual(self.stacks(spool), {("[truncated]", *names[:8192]): 1, names[:8192]: 1,
                                              ("[truncated]", *names[1:]): 1})
        stacks = self.report("in.stackpulse")["stacks"]
        self.assertEqual((stacks["unverified"], stacks["truncated"]["too_deep"]), (1, 1))

    def test_time_may_step_back_and_only_unix_time_is_a_date(self):
        for start_us, date in (1_700_000_000_000_000, 1_700_000_000_000 - 3), (86_400_000_000, 0):
            spool = Spool(start_us=start_us)
            stack = spool.stack([spool.frame(1)])
            for delta in 10 * MS, -3 * MS, 5 * MS:
                spool.sample(7, stack, delta=delta)
            self.assertEqual(self.report(self.save(spool))["duration_ns"], 5 * MS)
            self.spconvert("in.stackpulse", "-o", "out.json")
            meta = json.loads((self.dir / "out.json").read_text())["meta"]
            self.assertEqual(meta["startTime"], date)

    def test_padded_numbers_are_accepted(self):
        spool = simple_spool()
        spool.data += b"\x05" + (b"\x80" * 9 + b"\0") * 2 + b"\x81\0"
        self.assertEqual(sum(self.stacks(spool).values()), 3)


class Damage(StackpulseCase):
    def test_a_cut_anywhere_keeps_the_whole_records(self):
        spool = simple_spool()
        ends = [len(spool.data)]
        for add in (lambda: spool.module(9, 1 << 40, 1 << 41, "/é", inode=300),
                    lambda: spool.frame(1 << 40), lambda: spool.stack([2]),
                    lambda: spool.define(4, zigzag(900), 900), lambda: spool.add(6, 999, 18, 1),
                    lambda: spool.deactivate_process(900), lambda: spool.deactivate(1),
                    lambda: spool.add(5, 999, 1, 2)):
            add()
            ends.append(len(spool.data))
        for size in range(ends[0], ends[-1]):
            report = self.report("-", input=bytes(spool.data[:size]))
            self.assertEqual(report["events"][0]["samples"], 2)
            offsets = [int(re.search(r"offset (\d+)", warning["message"])[1])
                       for warning in report["warnings"] if warning["code"] == "truncated-input"]
            self.assertEqual(offsets, [] if size in ends else [max(e for e in ends if e < size)])

    def test_a_path_length_past_the_end_is_a_cut(self):
        for length in 1000, 2**21, 2**64 - 1:
            spool = simple_spool()
            spool.define(1, 14, 0, 1, 0, 0, 0, 0, 0, 0, length)
            self.assertIn("truncated-input", self.warnings(self.save(spool)))

    def expect_failure(self, data, code, words):
        report = self.report("-", input=bytes(data), status=1)
        self.assertEqual(report["error"]["code"], code)
        self.assertRegex(report["error"]["message"], words)

    def test_bad_ids_and_references_are_errors_with_their_offset(self):
        for numbers, words in [
                ((1, 5), "module is out of sequence, with id 5"),
                ((2, 0, 1, 0), "frame is out of sequence"),
                ((3, 9, ROOT, 0), "stack is out of sequence"),
                ((4, 0, 2, 2), "thread is out of sequence"),
                ((2, 2, 2, 0), "undefined module 1"),
                ((2, 2, 0, 0x4fff), "outside its module"),
                ((2, 2, 0, 0x6000), "outside its module"),
                ((2, 2, TRUNCATED, 1), "marker"),
                ((3, 2, 2, 0), "undefined prefix 2"),
                ((3, 2, ROOT, 2**32), "undefined frame"),
                ((4, 1, zigzag(2**31), 1), "pid"),
                ((1, 1, 2, 0, 1, 0, 0, 2**32, 0), "device"),
                ((5, 0, 1, 0), "undefined thread 1"),
                ((5, 0, 0, 2), "undefined stack 2"),
                ((5, zigzag(-3 * MS), 0, 0), "below zero"),
                ((5, 2**64, 0, 0), "exceeds 64 bits"),
                ((8, 1), "undefined module 1"),
                ((0,), "unknown type 0"),
                ((9,), "unknown type 9")]:
            with self.subTest(numbers):
                spool = simple_spool()
                offset = len(spool.data)
                spool.add(*numbers)
                self.expect_failure(spool.data, "corrupt", f"offset {offset}: .*{words}")

    def test_version_1_cannot_deactivate_one_module(self):
        spool = simple_spool(version=1)
        spool.deactivate(0)
        self.expect_failure(spool.data, "corrupt", "version 1")

    def test_a_path_must_be_text_of_a_sane_length(self):
        for path, code in (b"/\xff", "corrupt"), (b"/\0", "corrupt"), (b"/" * 2**21, "limit"):
            spool = simple_spool()
            spool.module(7, 0, 1, path)
            self.expect_failure(spool.data, code, "path")

    def test_a_time_beyond_the_limit(self):
        spool = simple_spool()
        spool.sample(7, 0, delta=2**63 - 1)
        self.expect_failure(spool.data, "limit", "292 years")

    def test_bad_headers_and_no_samples(self):
        self.expect_failure(b"SPULSE4\0\0\0", "unsupported", "version")
        self.expect_failure(b"SPULSE3\0\0\x80", "corrupt", "header")
        self.expect_failure(b"SPULSE3\0\0" + unsigned(2**60), "corrupt", "interval")
        self.expect_failure(Spool().data, "empty", "no samples")
        self.expect_failure(Spool().data + b"\x02", "empty", "cut before")


class Writing(StackpulseCase):
    def test_a_round_trip_keeps_every_sample_time_thread_and_frame(self):
        for seed in range(4):
            spool = random_spool(seed)
            written = self.export(self.save(spool))
            self.assertEqual((written.version, written.interval_us), (3, 1000))
            self.assertEqual(tally(written), tally(Decoded(spool.data)))
            self.assertEqual(self.folded("out.stackpulse"), self.folded("in.stackpulse"))

    def test_the_date_and_the_files_identity_carry_over(self):
        spool = Spool(start_us=1_700_000_000_000_000)
        spool.module(7, 0x1000, 0x2000, "/absent/app", 0x5000, inode=99, device=(8, 1))
        spool.samples(7, [spool.frame(0x1010)])
        written = self.export(self.save(spool))
        self.assertEqual(written.start_us, 1_700_000_000_000_000)
        self.assertEqual(written.modules, Decoded(spool.data).modules)

    def test_a_bare_address_never_falls_into_another_processes_mapping(self):
        spool = Spool()
        spool.module(7, 0x1000, 0x2000, "/absent/lib.so")
        spool.module(8, 0x7000, 0x8000, "/absent/lib.so", offset=0x3000)
        spool.samples(7, [spool.frame(0x1010)])
        spool.samples(8, [spool.frame(0x7010), spool.frame(0x1010)])
        self.assertEqual(tally(self.export(self.save(spool))), tally(Decoded(spool.data)))

    def test_it_says_once_what_is_lost(self):
        path = self.save(random_spool(0))
        self.assertEqual(self.spconvert(path, "-o", "out.stackpulse").err.count("no weights"), 1)
        self.assertNotIn("no weights", self.spconvert(path, "-o", "out.folded").err)

    def test_the_main_event_alone_is_written_with_the_recorded_times(self):
        recording = synth.Recording(synth.Event("page-faults", type=1, config=2), synth.Event())
        recording.mmap(7, 0x1000, 0x1000, "/absent/app", offset=0x3000)
        recording.sample(7, 5 * MS, [0x1010, 0x1020], period=40)
        recording.sample(7, 6 * MS, [0x1030], event=1, period=2_500_400)
        recording.sample(7, 7 * MS, [], ip=0, period=2)
        path = recording.write(self.dir / "perf.data")
        faults = self.export(path)
        self.assertEqual(faults.interval_us, 0)
        self.assertEqual(list(tally(faults)), [(5 * MS, 7, 7, "app+0x301f", "app+0x3010"),
                                               (7 * MS, 7, 7, "[truncated]")])
        clock = self.export(path, "--event", "cpu-clock")
        self.assertEqual(clock.interval_us, 2500)
        self.assertEqual(list(tally(clock)), [(6 * MS, 7, 7, "app+0x3030")])


class RealRoundTrips(StackpulseCase, NamingCase):
    def round_trip(self, program, *arguments):
        """Returns the stacks that come back, having checked them against the recording's."""
        self.record("--call-graph", "dwarf", program, *arguments,
                    events=("-e", "cpu-clock:u", "-c", str(MS), "-e", "page-faults:u"))
        self.assertEqual(self.export("perf.data").interval_us, 1000)
        stacks = self.folded("out.stackpulse")
        self.assertEqual(as_the_format_holds(stacks), as_the_format_holds(self.folded("perf.data")))
        return stacks

    def test_names_and_lines_come_back(self):
        stacks = self.round_trip(self.compile("ladder.c"))
        self.assert_mostly(stacks, "outer", "middle", "leaf", "mix", least=0.3)
        self.assertEqual(set(self.chains("ladder", "out.stackpulse").values()),
                         set(self.chains("ladder", "perf.data", "--event", "cpu-clock").values()))

    def test_the_vdso_is_named_only_if_the_running_kernel_is_said_to_be_the_one(self):
        stacks = self.round_trip(self.compile("oddities.c", "-ldl"), "clocks")
        self.assertEqual({name.split("+")[0] for name in names_in(stacks) if "vdso" in name},
                         {"[vdso]"})
        advice = self.warnings("out.stackpulse")["missing-binary"].split(", add ")[1]
        self.assertEqual(named(names_in(self.folded("out.stackpulse", *advice.split()))),
                         named(names_in(self.folded("perf.data"))))

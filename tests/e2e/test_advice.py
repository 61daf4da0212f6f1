"""Real recordings get a warning when they need one, and its advice works."""
import re
import shutil

import synth
from harness import TESTDATA, Case, need
from synth import MS, USER, Event, Recording

FRAME_POINTERS = "-fno-omit-frame-pointer", "-mno-omit-leaf-frame-pointer"

# Whether the kernel's frames can be named depends on the machine, not on the recording.
USER_CLOCK = "-e", "cpu-clock:u", "-F", "999"


class Advice(Case):
    def warnings_for(self, program, *options):
        return self.warnings(self.record(*options, program, events=USER_CLOCK))

    def test_healthy_recordings_give_no_warning(self):
        ladder = self.compile("ladder.c", *FRAME_POINTERS)
        self.assertEqual(self.warnings_for(ladder, "-g"), {})
        self.assertEqual(self.warnings_for(ladder, "--call-graph", "dwarf", "-m", "4M"), {})

    def test_no_call_graph(self):
        self.assertEqual(list(self.warnings_for(self.compile("ladder.c"))), ["no-call-graph"])

    def test_code_without_frame_pointers(self):
        ladder = self.compile("ladder.c", "-fomit-frame-pointer")
        self.assertEqual(list(self.warnings_for(ladder, "-g")), ["broken-frame-pointers"])

    def test_the_cause_of_cuts_is_found_among_few_and_among_very_many(self):
        def warning(copies):
            recording = Recording()
            recording.mmap(10, 0x400000, 0x1000, str(TESTDATA / "steps"))
            for chain in [0x400100, 0x400200, 0x400300], [0x400100, 0x400200, 7]:
                recording.sample(10, MS, [USER, *chain])
                recording.records += recording.records[-1:] * (copies - 1)
            return self.warnings(recording.write(self.dir / "made.data"))["broken-frame-pointers"]
        self.assertRegex(warning(1000), "50.*steps")
        self.assertEqual(warning(600_000), warning(1000))

    def test_the_suggested_stack_copy_is_enough(self):
        ladder = self.compile("ladder.c")
        warnings = self.warnings_for(ladder, "--call-graph", "dwarf,64")
        self.assertEqual(list(warnings), ["stack-copy-too-small"])
        advice = re.search("record with (.*)", warnings["stack-copy-too-small"])[1]
        self.assertEqual(self.warnings_for(ladder, *advice.split()), {})

    def test_a_missing_binary_is_one_warning_though_it_cuts_stacks(self):
        ladder = self.compile("ladder.c")
        self.record("-N", "--call-graph", "dwarf", "-m", "4M", ladder, events=USER_CLOCK)
        ladder.unlink()
        warnings = self.warnings()
        self.assertEqual(list(warnings), ["missing-binary"])
        self.assertRegex(warnings["missing-binary"],
                         rf"^{ladder} \(\d+% of samples, cutting \d+% of stacks short\): .*; ")

    def test_a_stripped_program_is_named_with_its_share(self):
        ladder = self.compile("ladder.c", *FRAME_POINTERS)
        (self.dir / "debug").mkdir()
        shutil.copy(ladder, self.dir / "debug")
        self.run_program(need("strip"), ladder)
        self.assertRegex(self.warnings_for(ladder, "-N", "-g")["stripped-binary"],
                         rf"^{ladder} has no symbols for \d+% of all frames, .* "
                         rf"named {ladder.name}, .* named {ladder.name}.debug, .* --debug-dir$")
        self.spconvert("perf.data", "--info", "--strict", status=3)
        self.assertEqual(self.warnings("perf.data", "--debug-dir", "debug"), {})
        self.assertEqual(self.warnings("perf.data", "--symbols", "none"), {})

    def test_musl_is_not_told_to_copy_more(self):
        program = self.compile("sorting.c", compiler="musl-gcc")
        warnings = self.warnings_for(program, "--call-graph", "dwarf", "-m", "4M")
        self.assertNotIn("stack-copy-too-small", warnings)
        self.assertIn("musl has none", warnings["truncated-stacks"])

    def test_nor_is_static_musl_told_to_rebuild_the_program(self):
        program = self.compile("sorting.c", "-static", compiler="musl-gcc")
        self.record("--call-graph", "dwarf", "-m", "4M", program, events=USER_CLOCK)
        self.spconvert("perf.data", "-o", "saved.spool")
        for source in "perf.data", "saved.spool":
            self.assertIn("musl has none", self.warnings(source)["truncated-stacks"])


class Constructed(Case):
    def warnings_of(self, recording):
        return self.warnings(recording.write(self.dir / "perf.data"))

    def test_lost_records_ask_for_more_than_was_given(self):
        for command, advice in (("perf record -g ./app", "(-m 16M)"),
                                ("perf record -m 4096 ./app", "(-m 64M)"),
                                ("/usr/bin/perf", "(-m 16M, or four times")):
            recording = Recording(command=command)
            recording.sample(10, MS, [USER, 0x1010])
            recording.lost(2 * MS, 5)
            self.assertIn(advice, self.warnings_of(recording)["lost-records"])

    def run_in(self, path, program, command="/usr/bin/perf", arch="x86_64"):
        recording = Recording(command=command, arch=arch)
        recording.mmap(10, 0x400000, 0x1000, program)
        recording.mmap(10, 0x900000, 0x1000, path)
        for step in range(30):
            recording.sample(10, (1 + step) * MS, [USER, 0x900010])
        return self.warnings_of(recording)

    def test_each_runtime_is_told_its_own_flags(self):
        flags = {"java": "+DumpPerfMapAtExit", "node": "--perf-basic-prof", "python3.12": "-X perf",
                 "dotnet": "DOTNET_PerfMapEnabled=1"}
        for program, own in flags.items():
            advice = self.run_in("//anon", f"/gone/{program}")["missing-jit-symbols"]
            self.assertEqual([flag for flag in flags.values() if flag in advice], [own])

    def test_a_flag_that_was_given_is_not_advised(self):
        advice = self.run_in("//anon", "/gone/node", "perf record node --perf-basic-prof a.js")
        self.assertRegex(advice["missing-jit-symbols"], "no names; copy the map .* --jit-dir$")

    def test_java_without_frame_pointers(self):
        self.assertRegex(self.run_in("//anon", "/gone/java")["broken-frame-pointers"],
                         r"; run java with -XX:\+PreserveFramePointer$")

    def unwind_jit(self, command, caller=0x7020, copy=64, runtime="jvm"):
        """Returns a recording of generated code on POWER, where a back chain of 0 is the root."""
        sp, ip = 1, 32
        recording = Recording(Event(fields=synth.USUAL | synth.REGS_USER | synth.STACK_USER,
                                    register_mask=1 << sp | 1 << ip, stack_size=copy),
                              command=command, arch="ppc64le")
        stack = recording.words([caller, 0, 0, 0, 0, 0, 0x900020]).ljust(copy, b"\0")
        recording.mmap(10, 0x400000, 0x1000, "/gone/java" if runtime == "jvm" else "/gone/app")
        recording.mmap(10, 0x500000, 0x1000, f"/gone/lib{runtime}.so")
        recording.mmap(10, 0x900000, 0x1000, "//anon")
        for step in range(30):
            recording.sample(10, (1 + step) * MS, ip=0x900010, registers=[0x7000, 0x900010],
                             stack=stack)
        return recording.write(self.dir / "perf.data")

    def test_java_may_skip_callers_though_its_stacks_reach_their_root(self):
        for command, warns in (("perf record -g /usr/bin/java App", True),
                               ("perf record -g java -XX:+PreserveFramePointer App", False),
                               ("perf record -g java @options", False), ("/usr/bin/perf", False)):
            path = self.unwind_jit(command)
            self.assertEqual({sample.unwind for sample in self.samples(path)}, {"unverified"})
            advice = self.warnings(path).get("broken-frame-pointers", "")
            self.assertEqual("-XX:+PreserveFramePointer" in advice, warns, command)

    def test_a_copy_that_never_reached_a_root_must_grow_fourfold(self):
        path = self.unwind_jit("/usr/bin/perf", caller=0xa000, copy=8192, runtime="other")
        advice = self.warnings(path)["stack-copy-too-small"]
        self.assertGreaterEqual(int(re.search(r"dwarf,(\d+)", advice)[1]), 4 * 8192)

    def test_each_architecture_is_told_its_own_option(self):
        for arch, end in (("x86_64", "-fno-omit-frame-pointer"), ("s390x", "-mbackchain"),
                          ("ppc64le", "--call-graph dwarf")):
            warnings = self.run_in("/gone/lib.so", "/gone/app", arch=arch)
            self.assertRegex(warnings["broken-frame-pointers"], f" {end}$")

    def test_the_kernels_signal_page_is_no_missing_file(self):
        self.assertNotIn("missing-binary", self.run_in("[sigpage]", "/gone/app"))

    def test_precompiled_dotnet_code(self):
        warnings = self.run_in("/gone/System.Private.CoreLib.dll", "/gone/dotnet")
        self.assertIn("DOTNET_ReadyToRun=0", warnings["missing-binary"])

    def test_a_map_that_gives_an_address_several_names(self):
        recording = Recording()
        recording.mmap(10, 0x900000, 0x1000, "//anon")
        for step in range(4):
            recording.sample(10, MS, [USER, 0x900008 + 0x10 * step])
        path = recording.write(self.dir / "perf.data")
        for earlier, share in ("900000 10 old", "25%"), ("900000 10 new", ""), ("900100 8 old", ""):
            (self.dir / "perf-10.map").write_text(f"{earlier}\n900000 40 new\n")
            warning = self.warnings(path).get("reused-jit-addresses", "")
            self.assertEqual("".join(re.findall(r"names to (\d+%) .*jitdump", warning)), share)

    def test_stacks_that_begin_in_java_code_need_no_command_line(self):
        recording = Recording(command="/usr/bin/perf")
        recording.mmap(10, 0x400000, 0x1000, "/gone/java")
        recording.mmap(10, 0x900000, 0x1000, "//anon")
        for step in range(30):
            recording.sample(10, (1 + step) * MS, [USER, 0x400010, 0x900010])
        warnings = self.warnings(recording.write(self.dir / "perf.data"))
        self.assertIn("-XX:+PreserveFramePointer", warnings["broken-frame-pointers"])

    def test_a_spool_is_not_told_to_stitch_again(self):
        path = self.unwind_jit("/usr/bin/perf", caller=0xa000, copy=8192, runtime="other")
        self.spconvert(path, "-o", "cut.spool")
        self.assertIn("a spool cannot be stitched",
                      self.warnings("cut.spool", "--stitch")["stack-copy-too-small"])

    def test_a_merge_does_not_blame_the_stack_copy_of_its_first_run(self):
        for copy in 8192, 64:
            path = self.unwind_jit("/usr/bin/perf", caller=0xa000, copy=copy, runtime="other")
            path.rename(self.dir / f"{copy}.data")
        for first, words in ("8192.data", "whose size differs"), ("64.data", "the 64 byte"):
            self.assertIn(words, self.spconvert(first, "64.data", "--merge", "--info").err)

    def test_when_every_sample_was_lost_a_higher_rate_is_not_advised(self):
        recording = Recording()
        recording.lost(MS, 251)
        self.assertRegex(self.spconvert(recording.write(self.dir / "perf.data"), status=1).err,
                         "no samples, but 251 records were lost; record with larger buffers")

    def test_a_map_that_lacks_much_of_the_code(self):
        recording = Recording()
        recording.mmap(10, 0x900000, 0x1000, "//anon")
        for step in range(30):
            recording.sample(10, (1 + step) * MS, [USER, 0x900800, 0x900010])
        (self.dir / "perf-10.map").write_text("900000 100 early\n")
        self.assertRegex(self.warnings_of(recording)["missing-jit-symbols"],
                         "^/tmp/perf-10.map has no symbols for 50% of all frames")

    def test_chains_that_break_above_real_callers(self):
        recording = Recording()
        recording.mmap(10, 0x400000, 0x1000, "/gone/app")
        for step in range(30):
            recording.sample(10, (1 + step) * MS, [USER, 0x400010, 0x400020, 2, 2])
        warnings = self.warnings_of(recording)
        self.assertRegex(warnings["broken-frame-pointers"],
                         r"^100% of stacks were cut short \(chiefly at /gone/app\) .* dwarf")
        self.assertNotIn("truncated-stacks", warnings)

    def test_a_full_lbr_ring(self):
        recording = Recording(Event(fields=synth.USUAL | synth.BRANCH_STACK, branch_type=1 << 11))
        recording.branch_depth(2)
        recording.mmap(10, 0x400000, 0x1000, "/gone/app")
        recording.sample(10, MS, [USER, 0x400010], branches=[2, *[0x400020, 0x400000, 0] * 2])
        self.assertRegex(self.warnings_of(recording)["truncated-stacks"],
                         "LBR ring; convert the recording with --stitch, or .* dwarf$")


class SeveralEvents(Case):
    def warnings_for(self, main, *options):
        """The main event has 10 samples in a missing file; a tracepoint has 10,000 outside it."""
        recording = Recording(main, synth.sched_waking())
        recording.mmap(10, 0x1000, 0x1000, "/absent/app")
        for step in range(10):
            recording.sample(10, (1 + step) * MS, [USER, 0x1010, 0x1020], ip=0x1010)
        for step in range(10000):
            recording.sched_waking(10, 20 * MS + step, 11, [synth.KERNEL, 0xffffffff81000010])
        return self.warnings(recording.write(self.dir / "perf.data"), *options)

    def test_a_busy_tracepoint_does_not_hide_the_main_events_missing_binary(self):
        self.assertRegex(self.warnings_for(Event())["missing-binary"],
                         r"^cpu-clock: /absent/app \(100% of samples\)")

    def test_nor_do_its_stacks_make_up_for_the_main_events(self):
        bare = Event(fields=synth.USUAL & ~synth.CALLCHAIN)
        for options in (), ("--event", "cpu-clock"):
            self.assertIn("no-call-graph", self.warnings_for(bare, *options))

    def test_waits_without_stacks_name_the_event_to_add_when_they_are_asked_for(self):
        recording = Recording(Event().having("context_switch"))
        recording.sample(10, MS, [synth.KERNEL, 0xffffffff81000010])
        recording.switch(10, 2 * MS, out=True)
        recording.switch(10, 9 * MS, out=False)
        path = recording.write(self.dir / "perf.data")
        self.assertNotIn("no-call-graph", self.warnings(path))
        self.assertRegex(self.warnings(path, "--event", "off-cpu")["no-call-graph"],
                         "^100% of waits have no stack; .* -e sched:sched_switch")

"""Real recordings get a warning when they need one, and its advice works."""
import re
import shutil

import synth
from harness import Case, need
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
                         rf"^{ladder} has no symbols for \d+% of all frames, .* --debug-dir$")
        self.spconvert("perf.data", "--info", "--strict", status=3)
        self.assertEqual(self.warnings("perf.data", "--debug-dir", "debug"), {})
        self.assertEqual(self.warnings("perf.data", "--symbols", "none"), {})

    def test_musl_is_not_told_to_copy_more(self):
        program = self.compile("sorting.c", compiler="musl-gcc")
        warnings = self.warnings_for(program, "--call-graph", "dwarf", "-m", "4M")
        self.assertNotIn("stack-copy-too-small", warnings)
        self.assertIn("musl has none", warnings["truncated-stacks"])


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

    def run_in(self, path, program, command="/usr/bin/perf"):
        recording = Recording(command=command)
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

    def test_precompiled_dotnet_code(self):
        warnings = self.run_in("/gone/System.Private.CoreLib.dll", "/gone/dotnet")
        self.assertIn("DOTNET_ReadyToRun=0", warnings["missing-binary"])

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

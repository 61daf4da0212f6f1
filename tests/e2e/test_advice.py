"""Real recordings get a warning when they need one, and its advice works."""
import re

import synth
from harness import Case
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
        self.assertEqual(self.warnings_for(ladder, *advice.split(), "-m", "4M"), {})

    def test_a_missing_binary_is_one_warning_though_it_cuts_stacks(self):
        ladder = self.compile("ladder.c")
        self.record("-N", "--call-graph", "dwarf", "-m", "4M", ladder, events=USER_CLOCK)
        ladder.unlink()
        warnings = self.warnings()
        self.assertEqual(list(warnings), ["missing-binary"])
        self.assertRegex(warnings["missing-binary"],
                         rf"^{ladder} \(\d+% of samples, cutting \d+% of stacks short\): .*; ")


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

"""Real recordings get a warning when they need one, and its advice works."""
import re

from harness import Case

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

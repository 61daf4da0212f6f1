"""The recorder in examples/, and our decoding against libperf's structs."""
import platform
import re
import unittest
from pathlib import Path

from harness import BUILD, Case, holds, share


def need_built(path):
    if not (BUILD / path).exists():
        raise unittest.SkipTest("configure found no libperf; examples/build-libperf builds it")
    return BUILD / path


class Libperf(Case):
    def live_record(self, *command, status=0):
        result = self.run_program(need_built("examples/live-record"), "live.spool", *command,
                                  env={**self.env, "PATH": str(self.dir)}, status=None)
        if "cannot open cpu-clock" in result.err:
            self.skipTest(result.err.strip())
        self.assertEqual(result.returncode, status, result.err)
        return result

    def can_name_the_kernel(self, spool):
        table = Path("/proc/kallsyms")
        return (table.exists() and re.search(r"[1-9a-f]\w* T _stext", table.read_text()) and
                any(b["path"] == "[kernel.kallsyms]" for b in self.report(spool)["binaries"]))

    def test_decoding_agrees_with_its_structs(self):
        result = self.run_program(need_built("tests/unit/libperf"), status=None)
        self.assertEqual(result.returncode, 0, result.out + result.err)
        self.assertIn("ok 1 - ", result.out)

    def test_live_stacks_are_the_known_chain_without_frame_pointers(self):
        if platform.machine() not in ("x86_64", "aarch64"):
            self.skipTest("DWARF stacks are unwound on x86-64 and AArch64 alone")
        ladder = self.compile("ladder.c", "-fomit-frame-pointer")
        self.live_record(ladder, "1000")
        ladder.unlink()
        stacks = self.folded("live.spool", "--comm", "ladder", "--symbols", "names")
        self.assertGreater(share(stacks, lambda s: s[1] == "_start" and
                                 holds(s, "main", "outer", "middle")), 0.98)
        in_leaf = {stack: weight for stack, weight in stacks.items() if "leaf" in stack}
        self.assertGreater(sum(in_leaf.values()), sum(stacks.values()) / 3)
        self.assertEqual(share(in_leaf, lambda s: holds(s, "main", "outer", "middle", "leaf")), 1)
        if self.can_name_the_kernel("live.spool"):
            self.assertTrue(any("handle_mm_fault" in stack for stack in stacks))
        self.assertTrue(any(holds(stack, "leaf", "mix") for stack in self.folded("live.spool")))
        event, = self.report("live.spool")["events"]
        self.assertEqual((event["name"], event["unit"]), ("cpu-clock", "nanoseconds"))

    def test_live_recording_follows_children_and_passes_the_status_on(self):
        self.compile("ladder.c")
        self.live_record("/bin/sh", "-c", "ladder 100 & ladder 100; wait; exit 7", status=7)
        self.assertGreater(share(self.folded("live.spool"), lambda s: "middle" in s), 0.8)

    def test_neither_the_library_nor_the_command_links_it(self):
        need_built("examples/live-record")
        for binary in BUILD / "spconvert", BUILD / ".libs" / "libspconvert.so":
            self.assertNotIn(b"perf_evsel__", binary.read_bytes())

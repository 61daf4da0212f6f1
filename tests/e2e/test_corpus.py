"""Real recordings, from perf 3.2 to 7.2 and from five architectures."""
import collections
import csv
import re
from pathlib import Path

from harness import Case, holds, need, need_corpus, share

START = ("_start", "__libc_start_main", "__libc_start_call_main", "main")


def read_table(path):
    with open(path) as file:
        return list(csv.DictReader(file, delimiter="\t"))


class Totals(Case):
    def check(self, path, rows):
        events = [event for event in self.report(path)["events"] if event["name"] != "off-cpu"]
        expected = {}
        for row in rows:
            # A killed perf wrote no names, so the modifiers are made up from the attr.
            name, = (event["name"] for event in events
                     if row["event"] in event["perf_names"] or row["event"] == event["name"])
            expected[name] = (int(row["samples"]), int(row["period_sum"]))
        self.assertEqual({event["name"]: (event["samples"], event["weight"])
                          for event in events if event["samples"]}, expected)

    def test_public_recordings_give_perfs_totals(self):
        folder = need_corpus() / "quipper"
        rows = read_table(folder / "expected.tsv")
        for path in sorted(folder.glob("perf.data.*")):
            with self.subTest(path.name):
                self.check(path, [row for row in rows if row["file"] == path.name])

    def test_new_and_foreign_recordings_give_perfs_totals(self):
        tables = sorted(need_corpus().glob("*/*.expected.tsv"))
        self.assertGreater(len(tables), 10)
        for table in tables:
            with self.subTest(table.name):
                self.check(table.with_name(table.name.replace("expected.tsv", "data")),
                           read_table(table))


def library(path):
    """One spelling for what perf and spconvert call the same code."""
    if path.startswith("/tmp/perf-") or path == "//anon":
        return "anonymous"
    name = Path(path).name
    if name.endswith(".ko") or (name.startswith("[") and not name.startswith("[kernel.")):
        return name.removesuffix(".ko").strip("[]").replace("-", "_")
    return "kernel" if name.startswith(("[kernel.", "vmlinux")) else path or "unknown"


class LeafLibraries(Case):
    def test_each_leaf_lies_in_the_library_that_perf_names(self):
        need("perf")
        for path in sorted((need_corpus() / "quipper").glob("perf.data.*")):
            script = self.run_program("perf", "script", "-f", "-i", path, "-G", "--ns",
                                      "--no-itrace", "-F", "time,ip,dso", status=None)
            expected = collections.Counter(
                (int(seconds + nanoseconds), library(dso)) for seconds, nanoseconds, dso in
                re.findall(r"(\d+)\.(\d{9}): +[0-9a-f]+ \((.*)\)", script.out))
            with self.subTest(path.name):
                self.assertTrue(expected, script.err)
                ours = collections.Counter((sample.time, library(sample.module))
                                           for sample in self.samples(path, "no-off-cpu"))
                # This one maps no kernel. perf then knows no library for the two samples that
                # skidded into it, although their mode says whose code it was.
                if path.name.endswith("header_features_aligned-6.12"):
                    expected = collections.Counter((time, name.replace("unknown", "kernel"))
                                                   for time, name in expected.elements())
                self.assertEqual((ours - expected, expected - ours), ({}, {}))


class Ladders(Case):
    def stacks(self, name, *options):
        """The user frames of each stack, without the inlined mix."""
        path = need_corpus() / name
        kallsyms = path.with_name(path.name.split("-")[0] + ".kallsyms")
        kallsyms = kallsyms if kallsyms.exists() else path.with_name("kallsyms")
        options += ("--kallsyms", kallsyms) if kallsyms.exists() else ()
        stacks = collections.Counter()
        for stack, weight in self.folded(path, "--symfs", path.with_name("symfs"),
                                         *options).items():
            entry = next((n for n, frame in enumerate(stack)
                          if re.match("asm_|entry_SYSCALL|el0t_", frame)), len(stack))
            stacks[tuple(frame for frame in stack[1:entry] if frame != "mix")] += weight
        return stacks

    def assert_ladder(self, stacks, start):
        rungs = ("outer", "middle", "leaf")
        for stack in stacks:
            if "on_alarm" not in stack and stack[-1] in rungs:
                self.assertEqual(stack, start + rungs[:rungs.index(stack[-1]) + 1])
        self.assertGreater(share(stacks, lambda stack: stack == start + rungs), 0.4)

    def test_stack_copies_of_a_new_perf(self):
        for name in ("dwarf-z", "pipe-dwarf-z", "pipe-sched"):
            with self.subTest(name):
                self.assert_ladder(self.stacks(f"perf-new/{name}.data"), START)

    def test_frame_pointers_of_a_new_perf(self):
        for name in ("fp", "defer", "threads", "leader", "buildid-mono", "killed"):
            with self.subTest(name):
                self.assert_ladder(self.stacks(f"perf-new/{name}.data"), START[2:])

    def test_deferred_chains_join_their_kernel_frames(self):
        path = need_corpus() / "perf-new" / "defer.data"
        stacks = self.folded(path, "--symfs", path.with_name("symfs"),
                             "--kallsyms", path.with_name("kallsyms"))
        faults = [stack for stack in stacks if "asm_exc_page_fault" in stack]
        self.assertTrue(faults)
        for stack in faults:
            self.assertTrue(holds(stack, "outer", "middle", "asm_exc_page_fault"), stack)

    def test_naps_are_off_cpu_time(self):
        stacks = self.stacks("perf-new/pipe-sched.data", "--event", "off-cpu")
        napping = sum(weight for stack, weight in stacks.items() if holds(stack, "napper", "nap"))
        self.assertAlmostEqual(napping, 300e6, delta=9e6)

    def test_aarch64_leaf_gets_its_caller_from_the_link_register(self):
        for name in ("aarch64-fp", "aarch64-system"):
            with self.subTest(name):
                stacks = self.stacks(f"cross/{name}.data", "--comm", "ladder-aarch64-")
                self.assertFalse([stack for stack in stacks for rung in ("outer", "middle")
                                  if holds(stack, rung, rung)])
                self.assertTrue(all(holds(stack, "on_alarm", "burn")
                                    for stack in stacks if "burn" in stack))
                self.assert_ladder({stack: weight for stack, weight in stacks.items()
                                    if "outer" in stack or "leaf" in stack}, START)

    def test_aarch64_signed_return_addresses_and_signal_frame(self):
        stacks = self.stacks("cross/aarch64-dwarf-pac.data")
        self.assert_ladder(stacks, START)
        handler, = (stack for stack in stacks if "burn" in stack)
        self.assertEqual(handler[:5] + handler[6:], START + ("outer", "on_alarm", "burn"))
        self.assertTrue(all(stack[0] == "_start" for stack in stacks))

    def test_i686_process_on_a_64_bit_kernel(self):
        stacks = self.stacks("cross/i686-dwarf.data")
        self.assert_ladder(stacks, START)
        # The signal frame fills the 2 kB copy, but it holds the interrupted address.
        handler, = (stack for stack in stacks if "burn" in stack)
        self.assertEqual(handler[:2] + handler[3:], ("[truncated]", "leaf", "on_alarm", "burn"))

    def test_big_endian_samples_have_their_leaves(self):
        for name in ("s390x-file", "s390x-pipe"):
            with self.subTest(name):
                stacks = self.stacks(f"cross/{name}.data")
                self.assertGreater(share(stacks, lambda stack: stack == ("leaf",)), 0.3)

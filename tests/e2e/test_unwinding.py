"""Stack copies of programs whose call chains are known."""
import collections
import dataclasses
import platform
import re
import struct
import sys
import unittest

import synth
from harness import PROGRAMS, TESTDATA, Case, holds, need, need_perf, need_perf_python, share
from synth import MS, Event, Recording

DWARF = ("--call-graph", "dwarf")
IN_USER_CODE = ("-e", "cpu-clock:u", "-F", "1999")
# Its registers are bp, sp and ip.
COPYING = Event(fields=synth.USUAL | synth.REGS_USER | synth.STACK_USER, register_mask=0x1c0,
                stack_size=64)
only_x86_64 = unittest.skipUnless(platform.machine() == "x86_64", "it is about x86-64 code")


def from_main(stack):
    """The frames from main on, if the stack is whole."""
    return stack[stack.index("main"):] if stack[1] == "_start" and "main" in stack else stack


class Oddities(Case):
    def stacks(self, *arguments, flags=(), copy="dwarf", **building):
        binary = self.compile("oddities.c", "-fomit-frame-pointer", "-ldl", *flags, **building)
        self.record("--call-graph", copy, binary, *arguments, events=IN_USER_CODE)
        stacks = collections.Counter()
        for stack, weight in self.folded("perf.data", "--symbols", "names").items():
            stacks[from_main(stack)] += weight
        return stacks

    def assert_spins(self, stacks, *patterns):
        """Each stack that ends in spin matches a pattern, and each pattern is matched."""
        spinning = {";".join(stack) for stack in stacks if stack[-1] == "spin"}
        self.assertEqual({next((p for p in patterns if re.fullmatch(p, stack)), stack)
                          for stack in spinning}, set(patterns))

    @only_x86_64
    def test_the_parent_in_clone_which_has_no_cfi_there(self):
        self.record(*DWARF, "--no-inherit", self.compile("oddities.c", "-ldl"), "spawns",
                    events=("-e", "context-switches/period=1/k"))
        stacks = self.folded("perf.data", "--symbols", "names")
        self.assertTrue([stack for stack in stacks if stack[1] == "_start"
                         and holds(stack, "main", "spawns", "posix_spawn")], stacks)

    def test_recursion_deeper_than_the_copy_is_marked_and_explained(self):
        self.assert_spins(self.stacks("deep"), r"oddities;\[truncated\](;recurse){20,99};spin")
        self.assertRegex(self.warnings("perf.data")["stack-copy-too-small"],
                         r"\d+% of stacks .* 8 kB .*dwarf,\d{5}")
        self.assertGreater(self.report("perf.data")["stacks"]["truncated"]["stack_copy_too_small"],
                           0)

    def test_a_larger_copy_holds_the_whole_recursion(self):
        self.assert_spins(self.stacks("deep", copy="dwarf,32768"), r"main;deep(;recurse){101};spin")

    def test_a_realigned_frame_with_a_variable_array(self):
        for compiler in ("gcc", "clang"):
            self.assert_spins(self.stacks("realign", compiler=compiler),
                              "main;realign;realigned;spin")

    def test_debug_frame_serves_without_eh_frame(self):
        self.assert_spins(self.stacks("realign", flags=["-fno-asynchronous-unwind-tables"]),
                          "main;realign;realigned;spin")

    def test_an_interrupted_frame_has_its_exact_address(self):
        self.assert_spins(self.stacks("handler", copy="dwarf,16384"),
                          r"main;handler;handle_trap;trap[.a-z]*;[^;]+;on_signal;spin")

    def test_an_alternate_signal_stack_ends_marked_and_no_larger_copy_is_advised(self):
        self.assert_spins(self.stacks("alternate", copy="dwarf,16384"),
                          r"oddities;\[truncated\];trap[.a-z]*;[^;]+;on_signal;spin")
        self.assertNotIn("stack-copy-too-small", self.warnings("perf.data"))

    @only_x86_64
    def test_a_frame_address_in_the_red_zone_ends_marked_and_explained(self):
        stacks = self.stacks("red_zone", copy="dwarf,256")
        self.assertEqual(stacks.most_common(1)[0][0], ("oddities", "[truncated]", "in_red_zone"))
        self.assertRegex(self.warnings("perf.data")["truncated-stacks"],
                         "a larger copy will not help.*red zone has no remedy")

    def test_in_the_kernel_on_the_way_back_from_a_handler(self):
        self.record(*DWARF, self.compile("oddities.c", "-ldl"), "signals",
                    events=("-e", "cpu-clock:k", "-F", "1999"))
        if "rt_sigreturn" not in self.run_program("perf", "script", "-F", "ip,sym", "--max-stack",
                                                  "8", "--no-inline").out:
            self.skipTest("perf has no names for the kernel's functions here")
        samples = self.samples("perf.data", "symbols=names")
        returning = [s for s in samples if any("rt_sigreturn" in name for name in s.stack)]
        self.assertGreater(sum(holds(s.stack, "main", "signals") for s in returning),
                           0.8 * len(returning))

    def test_through_the_vdso(self):
        stacks = self.stacks("clocks")
        self.assertGreater(share(stacks, lambda stack: stack[:2] == ("main", "clocks")), 0.97)
        in_vdso = [s for s in self.samples("perf.data", "symbols=names") if s.module == "[vdso]"]
        self.assertTrue(in_vdso)
        for sample in in_vdso:
            self.assertEqual(sample.unwind, "complete")
            self.assertIn("clock_gettime", sample.stack[sample.stack.index("clocks") + 1])

    @only_x86_64
    def test_plt_entries_with_and_without_cfi(self):
        for linker in ("bfd", "lld"):
            need(f"ld.{linker}")
            binary = self.compile("oddities.c", "-fno-builtin", "-Wl,-z,lazy", f"-fuse-ld={linker}",
                                  "-fcf-protection=none")
            stub, back = (0x400000 + offset for offset in self.calls_in(binary, "stubs")[-1])
            recording = Recording(COPYING)
            recording.mmap(10, 0x400000, 0x100000, str(binary))
            # At its jump, and once lazy binding has pushed the relocation's number.
            for pc, words in ((stub, [back]), (stub + 11, [3, back])):
                recording.sample(10, MS, ip=pc, registers=[0, 0x7000, pc],
                                 stack=recording.words(words))
            self.assertEqual([sample.stack[1:] for sample in self.samples(recording)],
                             [("stubs", "labs@plt")] * 2)

    @only_x86_64
    def test_frame_pointers_cross_jit_code_between_native_frames(self):
        self.assert_spins(self.stacks("jit"), "main;jit;0x[0-9a-f]+006;spin")

    def test_a_forked_worker_that_never_execs(self):
        self.assert_spins(self.stacks("forks"), "main;forks;work_in_child;spin")

    def test_exec_from_a_thread(self):
        other = self.compile("oddities.c", "-ldl", "-O1", name="other")
        self.assert_spins(self.stacks("execs", other), "oddities;[^[]*;exec_from_thread;spin",
                          "main;realign;realigned;spin")

    def test_another_library_at_the_same_address(self):
        libraries = [self.compile("passage.c", "-shared", "-fPIC", f"-DPASSAGE={name}",
                                  name=f"{name}.so") for name in ("first", "second")]
        self.assert_spins(self.stacks("reloads", *libraries), "main;reloads;enter;first;spin",
                          "main;reloads;enter;second;spin")

    def test_a_missing_binary_ends_the_stack_without_a_guess(self):
        library = self.compile("passage.c", "-shared", "-fPIC", name="gone.so")
        binary = self.compile("oddities.c", "-fno-omit-frame-pointer", "-ldl")
        self.record("-N", *DWARF, binary, "reloads", library, events=IN_USER_CODE)
        library.unlink()
        self.assert_spins(self.folded("perf.data"), r"oddities;\[truncated\];gone.so\+0x\w+;spin")
        self.assertGreater(self.report("perf.data")["stacks"]["truncated"]["missing_binary"], 0)


class RealPrograms(Case):
    def test_over_99_percent_of_a_known_program_is_exact(self):
        self.record(*DWARF, self.compile("ladder.c", "-fomit-frame-pointer"), "1000",
                    events=IN_USER_CODE)
        right = re.compile(r"main(;outer(;middle(;leaf|;_*(mmap|munmap)[\w@]*)?)?"
                           r"|(;[\w@]*clock_gettime[\w@]*)+(;\[vdso\].*)?)?")
        stacks = self.folded("perf.data", "--symbols", "names")
        self.assertGreater(share(stacks, lambda s: right.fullmatch(";".join(from_main(s)))), 0.99)

    def test_user_frames_join_the_kernels(self):
        need_perf("-e", "cpu-clock:k")
        self.record(*DWARF, self.compile("ladder.c"))
        in_kernel = [sample for sample in self.samples("perf.data")
                     if sample.mode == 2 and "outer" in sample.stack]
        self.assertTrue(in_kernel)
        for sample in in_kernel:
            self.assertTrue(holds(sample.stack, "main", "outer"), sample.stack)
            self.assertEqual((sample.stack[0], sample.unwind), ("_start", "complete"))

    def test_cpython_reaches_start_as_often_as_with_perf_script(self):
        program = "import json\nfor n in range(4000): json.loads(json.dumps(list(range(n))))"
        self.record("--call-graph", "dwarf,16384", sys.executable, "-c", program)
        script = self.run_program("perf", "script", "--no-inline", "-F", "ip,sym").out
        ours = sum(sample.stack[0] == "_start" for sample in self.samples("perf.data"))
        self.assertGreaterEqual(ours, len(re.findall(r" _start$", script, re.MULTILINE)))
        stacks = self.report("perf.data")["stacks"]
        self.assertGreater(stacks["complete"], 20 * sum(stacks["truncated"].values()))

    def test_openssls_assembly(self):
        # Without AVX2 and SHA instructions, every x86-64 processor runs code whose CFA is an
        # expression. The AVX2 code keeps its own in the red zone, which perf does not copy.
        self.env["OPENSSL_ia32cap"] = ":~0x20000020"
        self.record("--call-graph", "dwarf,32768", need("openssl"), "speed", "-seconds", "1",
                    "-bytes", "16384", "sha256", events=("-e", "cpu-clock:u", "-F", "199"))
        stacks = self.report("perf.data")["stacks"]
        self.assertGreater(stacks["complete"], 20 * sum(stacks["truncated"].values()))

    def test_lazy_binding_in_the_dynamic_loader(self):
        self.env["LD_BIND_NOT"] = "1"
        binary = self.compile("oddities.c", "-ldl", "-fno-builtin", "-Wl,-z,lazy")
        self.record(*DWARF, binary, "stubs", "2000000", events=IN_USER_CODE)
        in_loader = [sample for sample in self.samples("perf.data") if "/ld-" in sample.module]
        self.assertGreater(len(in_loader), 50)
        self.assertGreater(sum(holds(s.stack, "main", "stubs") for s in in_loader),
                           0.95 * len(in_loader))

    @only_x86_64
    def test_python_trampolines_without_frame_pointers(self):
        (self.dir / "work.py").write_text("def inner(): return sum(i * i for i in range(10**7))\n"
                                          "def outer(): return inner()\nouter()\n")
        self.record("--call-graph", "dwarf,16384", need_perf_python(), "-X", "perf", "work.py",
                    events=("-e", "cpu-clock:u", "-F", "499"))
        stacks = self.folded("perf.data")
        for thread in self.walk("perf.data")[0]:
            self.addCleanup((self.dir / f"/tmp/perf-{thread.pid}.map").unlink, missing_ok=True)
        self.assertGreater(
            share(stacks, lambda stack: stack[1] == "_start" and holds(stack, "outer", "inner")),
            0.8)

    def test_stripped_go_has_only_its_own_table(self):
        self.env["GOCACHE"] = str(self.dir / "cache")
        self.run_program(need("go"), "build", "-ldflags=-s -w", "-o", "stir",
                         PROGRAMS / "stir.go")
        self.record(*DWARF, "./stir", events=IN_USER_CODE)
        in_main = [sample for sample in self.samples("perf.data")
                   if sample.stack[-1].startswith("main.")]
        self.assertGreater(len(in_main), 20)
        self.assertGreater(sum(holds(s.stack, "runtime.main", "main.main") and
                               s.unwind == "complete" for s in in_main), 0.95 * len(in_main))

    def test_go_is_cut_where_it_changes_stacks(self):
        self.env["GOCACHE"] = str(self.dir / "cache")
        self.run_program(need("go"), "build", "-o", "churn", PROGRAMS / "churn.go")
        self.record(*DWARF, "./churn", events=IN_USER_CODE)
        switched = [sample for sample in self.samples("perf.data")
                    if any(name.startswith("runtime.systemstack") for name in sample.stack[:-1])]
        self.assertGreater(len(switched), 20)
        ends = {(sample.stack[0], sample.stack[1].removesuffix(".abi0"), sample.unwind)
                for sample in switched}
        self.assertEqual(ends, {("[truncated]", "runtime.systemstack", "stack_switch")})
        for sample in self.samples("perf.data"):
            if sample.stack[1:2] in (("runtime.goexit",), ("runtime.goexit.abi0",)):
                self.assertNotEqual(sample.stack[0], "[truncated]")


@only_x86_64
class WithoutCfi(Case):
    def commonest(self, name, *flags):
        """Returns the outcome of most samples, and their stack from main on if it has that."""
        program = self.compile("bare.c", "-fomit-frame-pointer", *flags)
        self.record(*DWARF, program, name, events=IN_USER_CODE)
        counts = collections.Counter(
            (sample.unwind, re.sub(".*;main;", "main;", ";".join(sample.stack)))
            for sample in self.samples("perf.data", "symbols=names"))
        return counts.most_common(1)[0][0]

    def test_a_function_with_a_frame(self):
        self.assertEqual(self.commonest("framed"), ("complete", "main;outer;inner;framed"))

    def test_an_outer_frame_pointer_does_not_skip_the_callers(self):
        self.assertEqual(self.commonest("frameless"), ("complete", "main;outer;inner;frameless"))

    def test_without_a_return_address_in_sight_the_stack_is_cut(self):
        self.assertEqual(self.commonest("pushing"), ("no_unwind_info", "[truncated];pushing"))

    def test_without_symbols_the_frame_pointer_is_followed_but_not_trusted(self):
        self.assertEqual(self.commonest("framed", "-s")[0], "unverified")

    def test_a_function_just_after_the_entry_point_is_not_outermost(self):
        (self.dir / "near.s").write_text(
            ".globl _start\n_start: call leaf\nhlt\n"
            ".type leaf, @function\nleaf: push %rbp\nmov %rsp, %rbp\nhlt\n.size leaf, . - leaf\n")
        self.run_program(need("gcc"), "-nostdlib", "-static", "near.s", "-o", "near")
        (leaf, after_call), = self.calls_in("near", "_start")
        recording = Recording(COPYING)
        recording.mmap(10, 0x400000, 0x2000, f"{self.dir}/near")
        pc = 0x400000 + leaf + 4
        recording.sample(10, MS, ip=pc, registers=[0x7000, 0x7000, pc],
                         stack=struct.pack("<2Q", 0, 0x400000 + after_call))
        sample, = self.samples(recording)
        self.assertEqual((sample.unwind, len(sample.stack)), ("complete", 2))


class MadeUpCopies(Case):
    """Copies that no healthy program gives, against the fixture's real CFI."""

    def setUp(self):
        super().setUp()
        symbols = self.run_program(need("nm"), TESTDATA / "steps").out
        self.address = {name: int(value, 16) for value, name in
                        re.findall(r"^(\w+) [tT] (\w+)$", symbols, re.MULTILINE)}

    def unwind(self, pc, fp, *words, registers=True):
        recording = Recording(COPYING)
        recording.mmap(10, 0x400000, 0x1000, str(TESTDATA / "steps"))
        recording.sample(10, MS, ip=pc, registers=[fp, 0x7000, pc] if registers else None,
                         stack=struct.pack(f"<{len(words)}Q", *words))
        sample, = self.samples(recording, "symbols=names")
        return sample.unwind, sample.stack

    def many_waiting_copies(self):
        """80 MB without a round, the later half first. Returns it and each sample's outcome."""
        recording = Recording(dataclasses.replace(COPYING, fields=COPYING.fields | synth.CGROUP,
                                                  stack_size=16384))
        recording.mmap(10, 0x400000, 0x1000, str(TESTDATA / "steps"))
        recording.cgroup(7, "/job")
        pc, back = self.address["run"], struct.pack("<Q", self.address["_start"] + 7)
        kinds = [(back, "complete", ("_start", "run")),
                 (back.ljust(16384, b"\1"), "complete", ("_start", "run")),
                 (bytes(8), "bad_unwind_info", ("[truncated]", "run"))]
        for step in (*range(2500, 5000), *range(2500)):
            recording.sample(10, (step + 1) * MS, ip=pc, registers=[0, 0x7000, pc],
                             stack=kinds[step % 3][0], cgroup=7)
            if step % 100 == 0:
                recording.comm(20, "other", time=(step + 1) * MS)
        return recording, [kinds[step % 3][1:] for step in range(5000)]

    def test_copies_that_wait_in_a_file_need_no_temporary_space(self):
        recording, expected = self.many_waiting_copies()
        self.env["TMPDIR"] = str(self.dir / "absent")
        samples = self.samples(recording, "symbols=names", "cgroup=/job")
        self.assertEqual([(sample.unwind, sample.stack) for sample in samples], expected)

    def test_copies_that_wait_give_the_same_bytes_from_a_file_and_a_pipe(self):
        data = self.many_waiting_copies()[0].as_pipe()
        (self.dir / "input").write_bytes(data)
        options = ("--stitch", "-f", "spool", "-o", "-")
        expected = self.spconvert("-", *options, input=data).stdout
        for jobs in ("-j1", "-j4"):
            self.assertEqual(self.spconvert("input", jobs, *options).stdout, expected)

    def test_at_a_functions_first_instruction(self):
        self.assertEqual(self.unwind(self.address["run"], 0, self.address["_start"] + 7),
                         ("complete", ("_start", "run")))

    def test_a_return_address_outside_code_adds_no_frame(self):
        for junk in (0x1234, 0):
            self.assertEqual(self.unwind(self.address["run"], 0, junk),
                             ("bad_unwind_info", ("[truncated]", "run")))

    def test_a_frame_that_links_to_itself_ends(self):
        inside = self.address["parse"] + 9
        self.assertEqual(self.unwind(inside, 0x7000, 0x7000, inside)[1],
                         ("[truncated]", "parse", "parse"))

    def test_bytes_past_the_valid_part_are_never_read(self):
        self.assertEqual(self.unwind(self.address["run"], 0),
                         ("stack_copy_too_small", ("[truncated]", "run")))

    def test_without_registers_the_sampled_address_remains(self):
        self.assertEqual(self.unwind(self.address["run"], 0, registers=False),
                         ("no_registers", ("[truncated]", "run")))

    def test_a_task_on_its_way_out_has_no_user_part_to_lose(self):
        recording = Recording(Event(fields=synth.USUAL | synth.REGS_USER | synth.STACK_USER,
                                    register_mask=0x1cc, stack_size=16))
        recording.mmap(10, 0x8000, 0x1000, "/app")
        recording.exit(10, MS)
        recording.sample(10, 2 * MS, [synth.KERNEL, 0xffffffff81000010])
        self.assertEqual([(sample.unwind, sample.stack) for sample in self.samples(recording)],
                         [("unverified", ("0xffffffff81000010",))])

    def test_registers_from_before_an_exec_are_no_cut_stack(self):
        recording = Recording(Event(fields=synth.USUAL | synth.REGS_USER | synth.STACK_USER,
                                    register_mask=0x180, stack_size=16))
        recording.comm(10, "app", MS, is_exec=True)
        recording.mmap(10, 0x8000, 0x1000, "/app", time=2 * MS)
        for step, pc in ((3, 0x5000), (4, 0x8010), (5, 0x5000)):
            recording.sample(10, step * MS, [synth.KERNEL, 0xffffffff81000010],
                             registers=[0x7000, pc])
        self.assertEqual([sample.stack[:-1] for sample in self.samples(recording)],
                         [(), ("[truncated]", "app+0x10"), ("[truncated]", "0x5000")])

    def test_i386_system_call_through_a_vdso_that_is_missing(self):
        recording = Recording(Event(fields=synth.USUAL | synth.REGS_USER | synth.STACK_USER,
                                    register_mask=0x1cc, stack_size=16))
        recording.mmap(10, 0x8000, 0x1000, "/missing")
        recording.mmap(10, 0xf7000000, 0x2000, "[vdso]")
        for saved_cx in (1, 99):
            recording.sample(10, MS, ip=0xf7000500, registers=[1, 2, 3, 0x7000, 0xf7000500], abi=1,
                             stack=struct.pack("<4I", 3, 2, saved_cx, 0x8010))
        self.assertEqual([sample.stack[1:] for sample in self.samples(recording)],
                         [("missing+0x10", "[vdso]+0x500"), ("[vdso]+0x500",)])

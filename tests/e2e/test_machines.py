"""Recordings that perf made on other architectures, of a program whose call chains are known."""
import collections
import lzma
import re
import shutil
import struct

import synth
from harness import TESTDATA, Case
from synth import MS, USER, Event, Recording

MACHINES = TESTDATA / "machines"
CALLER = {
    "calls": "main", "clocks": "main", "takes_signals": "main", "interrupted": "takes_signals",
    "exits_early": "calls", "saves_many": "exits_early", "leaf": "saves_many",
    "framed_leaf": "saves_many", "with_alloca": "calls", "fill": "with_alloca",
    "library_entry@plt": "calls", "library_entry": "calls", "library_inner": "library_entry",
    "called_back": "library_inner", "clock_gettime@plt": "clocks", "thread_work": "thread_main"}
IN_HANDLER = re.compile(
    r"\[truncated\];libc[^;]*;main;takes_signals;interrupted;\[\w+\][^;]*;handler;handler_work")


def chain_to(function):
    return (*chain_to(CALLER[function]), function) if function in CALLER else (function,)


class Machines(Case):
    def convert(self, machine, name):
        """Returns the samples. The empty --symfs keeps a host's own C library out of it."""
        packed = MACHINES / machine / f"{name}.data.xz"
        (self.dir / "perf.data").write_bytes(lzma.decompress(packed.read_bytes()))
        if not (self.dir / "root").exists():
            shutil.copytree(MACHINES / machine, self.dir / "root" / "opt")
        return self.samples("perf.data", "symbols=names", f"symfs={self.dir}/root")

    def check_copies(self, machine, name):
        samples = self.convert(machine, name)
        own = [sample for sample in samples if sample.module.startswith("/opt/")]
        self.assertGreater(len(own), 120)
        for sample in own:
            self.assertIn(sample.stack[-1], {*CALLER, "handler_work", "handler", "main"})
            if sample.stack[-1] in CALLER:
                self.assertEqual((sample.unwind, sample.stack[2:]),
                                 ("missing_binary", chain_to(sample.stack[-1])))
        leaves = collections.Counter(sample.stack[-1] for sample in own)
        self.assertLessEqual({"saves_many", "library_inner", "thread_work"}, set(leaves))
        # The rest return through the C library, on 32-bit Arm.
        handled = [";".join(s.stack) for s in own
                   if s.stack[-1] == "handler_work" and not s.stack[-3].startswith("libc")]
        self.assertGreater(len(handled), leaves["handler_work"] / 3)
        for stack in handled:
            self.assertRegex(stack, IN_HANDLER)

    def test_aarch64(self):
        self.check_copies("aarch64", "cfi")

    def test_arm_on_an_aarch64_kernel(self):
        self.check_copies("aarch64", "thumb-exidx")

    def test_arm_code_with_exidx(self):
        self.check_copies("arm", "arm-exidx")

    def test_thumb_code_with_exidx(self):
        self.check_copies("arm", "thumb-exidx")

    def test_thumb_code_with_debug_frame(self):
        self.check_copies("arm", "thumb-debug")

    def test_riscv64(self):
        self.check_copies("riscv64", "cfi")

    def test_ppc64le(self):
        self.check_copies("ppc64le", "cfi")

    def test_s390x(self):
        self.check_copies("s390x", "cfi")

    def test_plt_stubs_have_names(self):
        for machine, name in (("arm", "arm-exidx"), ("riscv64", "cfi"), ("ppc64le", "cfi"),
                              ("s390x", "cfi")):
            binary = MACHINES / machine / name / "tree"
            recording = Recording(arch=machine)
            recording.mmap(10, 0x10000, 0x2000, str(binary))
            for offset in range(0, 0x1000, 4):
                recording.sample(10, MS, [USER, 0x10000 + offset])
            names = {sample.stack[-1] for sample in self.samples(recording, "symbols=names")}
            self.assertLessEqual({"library_entry@plt", "pthread_create@plt"}, names, machine)
            self.assertFalse([name for name in names if name.startswith("$")])

    def test_the_link_in_a_ppc64le_chain_is_never_a_false_caller(self):
        own = [s for s in self.convert("ppc64le", "chains") if s.stack[-1] in CALLER]
        whole = [sample for sample in own if sample.unwind == "unverified"]
        self.assertGreater(len(whole), 0.75 * len(own))
        for sample in own:
            leaf = sample.stack[-1]
            if sample in whole:
                self.assertEqual(sample.stack[2:], chain_to(leaf))
            else:
                self.assertEqual(sample.stack, ("[truncated]", leaf))

    def test_an_unknown_name_of_the_machine_is_told_by_the_registers(self):
        copying = synth.USUAL | synth.REGS_USER | synth.STACK_USER
        for mask, pc, sp, link in ((2**33 - 1 | 1 << 46, 32, 31, 30), (2**32 - 1, 0, 2, 1)):
            recording = Recording(Event(fields=copying, register_mask=mask, stack_size=16))
            del recording.features[6]
            recording.mmap(10, 0x1000, 0x1000, "//anon")
            registers = [0] * bin(mask).count("1")
            registers[pc], registers[sp], registers[link] = 0x1010, 0x7000, 0
            registers[29 if pc else 8] = 0x7000 if pc else 0x7010
            recording.sample(10, MS, ip=0x1010, registers=registers,
                             stack=struct.pack("<2Q", 0, 0x1020))
            self.assertEqual(self.samples(recording)[0].stack, ("[truncated]", "0x1020", "0x1010"))

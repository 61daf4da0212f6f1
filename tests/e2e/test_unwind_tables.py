"""Made-up stack copies of real code: precise samples, and tables that lie outside the binary."""
import platform
import re
import shutil
import struct
import unittest

import synth
from harness import Case, need, parse_folded
from synth import MS, Event, Recording

# Its registers are bp, sp and ip.
COPYING = Event(fields=synth.USUAL | synth.REGS_USER | synth.STACK_USER, register_mask=0x1c0,
                stack_size=64)
PRECISE = synth.IN_USER | 1 << 14
SP = 0x7000
PROGRAM = """
.macro function name
.type \\name, @function
\\name: .cfi_startproc
.endm
.macro end name
.cfi_endproc
.size \\name, . - \\name
.endm
.globl _start
function _start
.cfi_undefined rip
    call outer
in_start: hlt
end _start
.skip 128
function outer
at_push: push %rbx
.cfi_adjust_cfa_offset 8
at_sub: sub $16, %rsp
.cfi_adjust_cfa_offset 16
at_call: call inner
in_outer: add $16, %rsp
.cfi_adjust_cfa_offset -16
at_pop: pop %rbx
.cfi_adjust_cfa_offset -8
    ret
end outer
function inner
    nop
at_ret: ret
end inner
"""


@unittest.skipUnless(platform.machine() == "x86_64", "it is about x86-64 code")
class Assembled(Case):
    def assemble(self, prefix=""):
        (self.dir / "app.s").write_text(prefix + PROGRAM)
        self.run_program(need("gcc"), "-nostdlib", "-static", "-Wl,--build-id", "app.s",
                         "-o", "app")
        self.at = {name: int(value, 16) for value, name in re.findall(
            r"^(\w+) [tT] (\w+)$", self.run_program(need("nm"), "app").out, re.MULTILINE)}

    def recording(self, pc, words, ip=None, mode=None):
        recording = Recording(COPYING)
        recording.mmap(10, 0x400000, 0x2000, f"{self.dir}/app")
        recording.sample(10, MS, ip=self.at[ip or pc], mode=mode, registers=[0, SP, self.at[pc]],
                         stack=recording.words([self.at.get(word, 0) for word in words]))
        return recording

    def unwind(self, *arguments, **options):
        sample, = self.samples(self.recording(*arguments, **options), "symbols=names")
        return sample.unwind, ";".join(sample.stack)

    def test_a_precise_sample_has_the_stack_from_after_its_instruction(self):
        self.assemble()
        for pc, words in (("at_push", [0]), ("at_sub", [0, 0, 0]), ("in_outer", [0]),
                          ("at_call", ["in_outer", 0, 0, 0]), ("at_pop", [])):
            self.assertEqual(self.unwind(pc, [*words, "in_start"], mode=PRECISE),
                             ("complete", "_start;outer"), pc)

    def test_a_precise_return_takes_no_stale_word_for_its_caller(self):
        self.assemble()
        self.assertEqual(self.unwind("at_ret", ["in_start", 0, 0, "in_start"], mode=PRECISE),
                         ("no_registers", "[truncated];inner"))

    def test_a_precise_address_that_the_registers_have_left_behind(self):
        self.assemble()
        frame = [0, 0, 0, "in_start"]
        for ip, pc, words, stack in (("at_call", "inner", ["in_outer", *frame], "_start;outer"),
                                     ("at_ret", "in_outer", frame, "_start;outer;inner"),
                                     ("at_push", "at_call", frame, "_start;outer")):
            self.assertEqual(self.unwind(pc, words, ip=ip, mode=PRECISE), ("complete", stack))

    def test_a_binary_without_section_headers(self):
        self.assemble()
        self.run_program("gcc", "-nostdlib", "-static", "-Wl,--eh-frame-hdr", "app.s", "-o", "app")
        image = bytearray((self.dir / "app").read_bytes())
        image[40:48], image[60:64] = bytes(8), bytes(4)
        (self.dir / "app").write_bytes(image)
        outcome, stack = self.unwind("inner", ["in_outer", 0, 0, 0, "in_start"])
        self.assertEqual((outcome, stack.count(";")), ("complete", 2))

    def test_one_inputs_debug_file_does_not_change_anothers_stacks(self):
        self.assemble(".cfi_sections .debug_frame\n")
        recording = self.recording("at_call", [0, 0, 0, "in_start"])
        for name in ("with", "without"):
            (self.dir / name).mkdir()
            recording.write(self.dir / name / f"{name}.data")
        shutil.copy(self.dir / "app", self.dir / "with" / "app.debug")
        self.run_program(need("strip"), "--strip-debug", "app")
        inputs = ["with/with.data", "without/without.data"]
        for order in (inputs, inputs[::-1]):
            self.spconvert(*order, "-j1", "-f", "folded", "-d", "out")
            stacks = [[stack[1:] for stack in parse_folded(path.read_text())]
                      for path in sorted((self.dir / "out").rglob("*.folded"))]
            self.assertEqual(stacks, [[("_start", "outer")], [("[truncated]", "outer")]])
            shutil.rmtree(self.dir / "out")

    def test_a_jitdumps_table_unwinds_code_that_keeps_no_frame_pointer(self):
        def record(kind, body):
            return struct.pack("<IIQ", kind, 16 + len(body), 1) + body

        def entry(body):
            return struct.pack("<I", len(body)) + body
        self.assemble()
        # The CFA is rsp + 8 with the return address below it, and rsp + 24 from the fifth byte on.
        cie = entry(bytes(4) + b"\1zR\0\1\x78\x10\1\x1b" + b"\x0c\7\x08\x90\1\0\0")
        fde = entry(struct.pack("<IiI", len(cie) + 4, -44, 16) + b"\0\x44\x0e\x18")
        table = cie + fde + bytes(4)
        (self.dir / "jit-10.dump").write_bytes(
            struct.pack("<6I2Q", 0x4A695444, 1, 40, 62, 0, 10, 0, 0)
            + record(4, struct.pack("<3Q", len(table) + 20, 20, 0) + table + bytes(20))
            + record(0, struct.pack("<II4Q", 10, 10, 0x9000, 0x9000, 16, 1) + b"made" + bytes(17)))
        recording = Recording(COPYING.having("use_clockid"))
        recording.mmap(10, 0x400000, 0x2000, f"{self.dir}/app")
        recording.mmap(10, 0x8000, 0x1000, f"{self.dir}/jit-10.dump")
        recording.mmap(10, 0x9000, 0x1000, "//anon")
        for pc, words in ((0x9000, []), (0x9008, [0, 0])):
            recording.sample(10, MS, ip=pc, registers=[0, SP, pc],
                             stack=recording.words([*words, self.at["in_start"]]))
        self.assertEqual([(sample.unwind, sample.stack) for sample in self.samples(recording)],
                         [("complete", ("_start", "made"))] * 2)

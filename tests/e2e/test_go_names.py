"""A stripped Go program keeps its names, lines and inline frames."""
import re
import struct

import go_tables
from harness import PROGRAMS, need
from naming import NamingCase, line_of, named, names_in, need_x86_64
from synth import USER, Recording


class Built(NamingCase):
    def go_build(self, name, *flags):
        need_x86_64()
        self.run_program(need("go"), "build", *flags, "-o", name, PROGRAMS / "stir.go")
        return self.dir / name

    def sample(self, binary, stacks):
        recording = Recording()
        recording.mmap(10, 0x400000, 0x1000000, str(binary))
        for stack in stacks:
            recording.sample(10, 1, [USER, *stack])
        return recording.write(self.dir / "placed.data")

    def levels(self, binary, addresses):
        chains = self.chains(binary.name, self.sample(binary, ([at] for at in addresses)))
        # The symbol table marks assembly, and some releases shorten what stands in brackets.
        return {address: [(re.sub(r"\.abi0$|\[.*\]", "", level.name), level.file, level.line)
                          for level in chain] for address, chain in chains.items()}

    def test_it_agrees_with_dwarf(self):
        whole = self.go_build("whole")
        self.objcopy("--strip-all", whole, "stripped")
        symbols = re.findall(r"(?m)^(\w+) (\w+) [tT] runtime\.", self.run_program("nm", "-S",
                                                                                  whole).out)
        addresses = [int(start, 16) + into for start, size in symbols
                     for into in range(0, int(size, 16) - 32, 151)]
        truth, found = self.levels(whole, addresses), self.levels(self.dir / "stripped", addresses)
        self.assertGreater(sum(len(chain) > 1 for chain in truth.values()), 100)
        self.assertEqual(set(found), set(truth))
        differing = [(truth[at], found[at]) for at in truth if truth[at] != found[at]]
        self.assertLess(len(differing), 0.005 * len(truth), differing[:3])

    def test_a_recording_of_one_linked_without_symbols(self):
        recording = self.profile("-g", self.go_build("stir", "-ldflags=-s -w"))
        self.assert_mostly(self.folded(recording), "main.stir")
        self.assertIn(("main.mix", str(PROGRAMS / "stir.go"), line_of("x>>7", "stir.go")),
                      {chain[-1] for chain in self.chains("stir", recording).values()})
        self.assertNotIn("main.mix", names_in(self.folded(recording, "--symbols", "names")))

    def test_symbols_without_dwarf_and_the_signal_trampoline(self):
        binary = self.go_build("stir", "-ldflags=-w")
        stir = self.address_of("main.stir", binary)
        found = self.levels(binary, range(stir, stir + 32))
        self.assertIn(("main.stir", "main.mix"),
                      {tuple(level[0] for level in chain) for chain in found.values()})
        stack = [self.address_of(name, binary)
                 for name in ("runtime.sigtramp.abi0", r"runtime\.sigreturn\S*")]
        self.objcopy("--strip-all", binary)
        sample, = self.samples(self.sample(binary, [stack]))
        self.assertRegex(";".join(sample.stack), r"^runtime\.sigreturn\w*;runtime\.sigtramp$")


class Layouts(NamingCase):
    def write(self, contents, *distances):
        app = self.dir / "app"
        app.write_bytes(contents)
        recording = Recording()
        recording.mmap(10, go_tables.BASE, 0x10000, str(app), build_id=go_tables.BUILD_ID)
        for distance in distances:
            recording.sample(10, 1, [USER, go_tables.TEXT + distance])
        return recording.write(self.dir / "perf.data")

    def test_each_release_word_size_and_byte_order(self):
        expected = {(("main.leaf", "a.go", 5),), (("main.outer", "a.go", 100),),
                    (("main.outer", "a.go", 100), ("main.mix", "b.go", 101),
                     ("main.mix", "b.go", 102))}
        for release in go_tables.MAGIC:
            for options in ({}, {"word": 4}, {"order": ">"}, {"relocated": True}):
                with self.subTest(release=release, **options):
                    recording = self.write(go_tables.program(release, 2, **options), 3, 16, 18)
                    self.assertEqual(set(self.chains("app", recording).values()), expected)

    def test_code_past_the_last_function_has_no_name(self):
        self.assertEqual(named(names_in(self.folded(self.write(go_tables.program(20), 18)))), set())

    def test_an_unknown_version_is_reported(self):
        contents = go_tables.program(20).replace(struct.pack("<I", go_tables.MAGIC[20]),
                                                 struct.pack("<I", 0xfffffff2))
        recording = self.write(contents, 3)
        self.assertEqual(named(names_in(self.folded(recording))), set())
        self.assertIn("unknown version", self.warnings(recording)["broken-binary"])

    def test_too_many_inline_levels_keep_both_ends_and_a_mark(self):
        for depth, marks in ((254, 0), (255, 1), (300, 1)):
            recording = self.write(go_tables.program(20, depth), 16 + depth)
            chain, = self.chains("app", recording).values()
            self.assertEqual((len(chain), chain[0].line, chain[1].line, chain[-1].line),
                             (255, 100, 101, 100 + depth))
            self.assertEqual([level.name for level in chain].count("[inline frames left out]"),
                             marks)

"""Code that runs from anonymous memory, though it is a binary's."""
import struct

from naming import CHAIN, UNWIND, NamingCase
from synth import MS, USER, Recording

BUILD_ID = bytes(range(20))


class Moved(NamingCase):
    def test_code_copied_over_itself_keeps_its_names_and_rules(self):
        program = self.compile("relocator.c", "-O1", "-ldl")
        for way in "anonymous", "memfd":
            with self.subTest(way):
                recording = self.profile(*UNWIND, program, way)
                self.assert_mostly(self.folded(recording), *CHAIN)
                report = self.report(recording)
                self.assertIn("unverified", [binary["match"] for binary in report["binaries"]
                                             if binary["path"] == str(program)])
                self.assertNotIn("missing-jit-symbols", str(report["warnings"]))

    def leaf(self, *mappings):
        """Returns the name of a sample at 0x13010, after mappings of (start, size, path)."""
        recording = Recording()
        for start, size, path in mappings:
            recording.mmap(10, start, size, path, offset=start - 0x10000 if start > 0x10000 else 0)
        recording.sample(10, MS, [USER, 0x13010])
        return self.samples(recording)[0].stack[-1]

    def test_the_gap_that_it_leaves_in_a_process_that_perf_attached_to(self):
        self.assertEqual(self.leaf((0x11000, 0x2000, "/gone/app"), (0x13000, 0x1000, "//anon"),
                                   (0x14000, 0x1000, "/gone/app")), "app+0x3010")

    def test_a_jit_where_a_library_was_is_not_that_library(self):
        self.assertNotIn("libold", self.leaf((0x1000, 0x1000, "/gone/app"),
                                             (0x11000, 0x8000, "/gone/libold.so"),
                                             (0x13000, 0x1000, "//anon")))

    def replace_library(self, start, size):
        """Returns a recording with a sample in anonymous memory where a library was."""
        recording = Recording()
        recording.mmap(10, 0x1000, 0x1000, "/gone/app")
        recording.mmap(10, 0x201000, 0x900000, str(self.dir / "libold.so"), build_id=BUILD_ID)
        recording.mmap(10, start, size, "//anon")
        recording.sample(10, MS, [USER, 0x800010])
        return recording.write(self.dir / "perf.data")

    def test_nor_is_one_that_the_kernel_aligned_to_huge_pages(self):
        self.assertNotIn("libold", str(self.folded(self.replace_library(0x600000, 0x400000))))

    def test_a_librarys_moved_code_is_in_doubt_and_yields_to_a_perf_map(self):
        self.compile("relocator.c", "-shared", "-fPIC", "-ldl",
                     f"-Wl,--build-id=0x{BUILD_ID.hex()}", name="libold.so")
        for start, size in (0x400000, 0x600000), (0x201000, 0x900000):
            recording = self.replace_library(start, size)
            self.assertIn("libold.so+0x5ff010", str(self.folded(recording)))
            self.assertIn("--jit-dir", self.warnings(recording)["unverified-binary"])
            (self.dir / "maps").mkdir(exist_ok=True)
            (self.dir / "maps" / "perf-10.map").write_text("800000 100 compiled\n")
            self.assertEqual([stack[-1] for stack in self.folded(recording, "--jit-dir", "maps")],
                             ["compiled"])

    def test_moved_code_yields_to_a_jitdump(self):
        program = self.compile("relocator.c", "-ldl")
        load = struct.pack("<II4Q", 10, 10, 0x10000, 0x10000, 8, 1) + b"compiled" + bytes(9)
        (self.dir / "jit-10.dump").write_bytes(
            struct.pack("<6IQQIIQ", 0x4A695444, 1, 40, 62, 0, 10, 0, 0, 0, 16 + len(load), 0)
            + load)
        recording = Recording()
        recording.mmap(10, 0x10000, 0x1000, str(program))
        recording.mmap(10, 0x10000, 0x1000, "//anon")
        recording.mmap(10, 0x20000, 0x1000, "/gone/jit-10.dump")
        recording.sample(10, MS, [USER, 0x10004])
        stack, = self.folded(recording.write(self.dir / "perf.data"))
        self.assertEqual(stack[-1], "compiled")

    def test_a_library_loaded_from_a_memfd_is_found_by_its_name(self):
        (self.dir / "files").mkdir()
        library = self.compile("relocator.c", "-O1", "-shared", "-fPIC", "-ldl",
                               name="files/libplugin.so")
        recording = self.profile("-N", *UNWIND, self.compile("relocator.c", "-ldl"), library)
        warnings = self.warnings(recording)
        self.assertRegex(warnings["missing-binary"], "^/memfd:libplugin.so .* --debug-dir")
        self.assertNotIn("missing-jit-symbols", warnings)
        self.assert_mostly(self.folded(recording, "--debug-dir", "files"), "outer", "leaf")

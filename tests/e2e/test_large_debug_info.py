"""Memory follows the sampled units, not the size of the debug sections."""
import os
import struct
import subprocess

from harness import PROGRAMS, SPCONVERT
from naming import NamingCase, line_of

MB = 1 << 20
BUILD_ID = bytes(range(1, 21))
IN_MIX = (("leaf", str(PROGRAMS / "spin.c"), line_of("in leaf")),
          ("mix", str(PROGRAMS / "spin.c"), line_of("in mix")))


def section_headers(contents):
    """Returns the offset of each section's header in a little-endian 64-bit file, by name."""
    table, = struct.unpack_from("<Q", contents, 40)
    count, names = struct.unpack_from("<HH", contents, 60)
    names, = struct.unpack_from("<Q", contents, table + 64 * names + 24)
    starts = {at: names + struct.unpack_from("<I", contents, at)[0]
              for at in range(table, table + 64 * count, 64)}
    return {contents[start:contents.index(0, start)].decode(): at for at, start in starts.items()}


class Large(NamingCase):
    def build(self, *flags, **options):
        return super().build(f"-Wl,--build-id=0x{BUILD_ID.hex()}", *flags, **options)

    def setUp(self):
        super().setUp()
        self.program = self.build()
        if self.program.read_bytes()[4:6] != b"\2\1":
            self.skipTest("the test edits little-endian 64-bit files")

    def recording(self):
        return self.sample_all_over(self.program, "leaf", build_id=BUILD_ID)

    def peak_memory(self, recording):
        with subprocess.Popen([SPCONVERT, recording, "-q", "-o", "out.spool"], cwd=self.dir,
                              env=self.env, stderr=subprocess.DEVNULL) as process:
            return os.wait4(process.pid, 0)[2].ru_maxrss * 1024

    def pad(self, size, *names):
        """Moves sections to the end of the file, where holes lengthen them."""
        contents = self.program.read_bytes()
        with self.program.open("r+b") as file:
            for index, name in enumerate(names):
                header, start = section_headers(contents)[name], len(contents) + index * size
                offset, length = struct.unpack_from("<QQ", contents, header + 24)
                os.pwrite(file.fileno(), struct.pack("<QQ", start, size), header + 24)
                os.pwrite(file.fileno(), contents[offset:offset + length], start)
                file.truncate(start + size)

    def compress(self):
        self.objcopy("--compress-debug-sections=zlib", self.program)

    def test_plain_sections_are_not_copied(self):
        before = self.peak_memory(self.recording())
        self.pad(200 * MB, ".debug_str", ".debug_line", ".debug_abbrev")
        self.assertIn(IN_MIX, self.chains("spin", self.recording()).values())
        self.assertLess(self.peak_memory(self.recording()), before + 32 * MB)

    def test_a_large_compressed_section_with_and_without_temporary_space(self):
        self.pad(20 * MB, ".debug_str")
        self.compress()
        recording = self.recording()
        self.assertIn(IN_MIX, self.chains("spin", recording).values())
        self.env["TMPDIR"] = str(self.dir / "missing")
        self.assertIn(IN_MIX, self.chains("spin", recording, "-j1").values())

    def test_a_wrong_size_in_a_compression_header(self):
        """A file of 4 MB could hold the 8 GB that is claimed."""
        (self.dir / "noise").write_bytes(os.urandom(4 * MB) + bytes(MB))
        self.objcopy("--update-section", ".debug_info=noise", self.program)
        self.compress()
        sound = self.program.read_bytes()
        offset, = struct.unpack_from("<Q", sound, section_headers(sound)[".debug_info"] + 24)
        for size in 5 * MB - 1, 5 * MB + 1, 1 << 33:
            contents = bytearray(sound)
            struct.pack_into("<Q", contents, offset + 8, size)
            self.program.write_bytes(contents)
            recording = self.recording()
            self.assertIn(".debug_info is damaged", self.warnings(recording)["broken-debug-info"])
            self.assert_names_only(recording)

    def test_items_that_are_longer_than_a_block(self):
        name = "long" * 20000
        source = self.dir / "long.c"
        source.write_text(
            f"static inline __attribute__((always_inline)) int {name}(volatile int *p)\n"
            f'{{ static const char note[] = "{name}"; return *p * 3 + sizeof note; }}\n'
            f"int leaf(volatile int *p) {{ return {name}(p); }}\n"
            "int main(void) { return 0; }\n")
        for flag in "-fmerge-debug-strings", "-fno-merge-debug-strings":
            self.program = self.build(flag, source=source)
            self.assertIn(("leaf", name), {tuple(level.name for level in chain) for chain
                                           in self.chains("spin", self.recording()).values()})

    def test_hundreds_of_inlined_calls(self):
        source = self.dir / "deep.c"
        source.write_text("volatile int sink;\n#define f0() (sink = 1)\n" + "".join(
            f"static inline __attribute__((always_inline)) void f{n}(void) {{ f{n - 1}(); }}\n"
            for n in range(1, 281)) + "void leaf(void) { f280(); }\nint main(void) { return 0; }\n")
        self.program = self.build(source=source, compiler="clang")
        chain = max(self.chains("spin", self.recording()).values(), key=len)
        self.assertEqual([level.name for level in chain],
                         ["leaf", *(f"f{n}" for n in range(280, 154, -1)),
                          "[inline frames left out]", *(f"f{n}" for n in range(127, 0, -1))])

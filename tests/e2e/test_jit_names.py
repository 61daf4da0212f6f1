"""Names for generated code: perf maps, jitdumps, Node and Python."""
import os
import re
import shutil
import struct
import sys
from pathlib import Path

from harness import PROGRAMS, need, need_corpus, share
from naming import NamingCase, line_of, names_in, need_x86_64
from synth import MS, USER, Recording

MONOTONIC = ("-k", "mono")


class Miniature(NamingCase):
    def run_jitter(self, mode, *options):
        need_x86_64()
        program = self.compile("jitter.c", "-O0", "-fno-omit-frame-pointer")
        return self.profile("-g", *options, program, mode)

    def check_map(self, mode):
        recording = self.run_jitter(mode)
        stacks = self.folded(recording)
        self.assert_mostly(stacks, "call_first", "run", "fresh")
        self.assertNotIn("stale", names_in(stacks))
        self.assertEqual(self.warning_codes(recording), {"reused-jit-addresses"})
        return recording

    def test_the_last_entry_wins(self):
        self.check_map("map")

    def test_code_in_a_memfd(self):
        self.check_map("memfd")

    def test_a_forked_child_inherits_the_map(self):
        self.check_map("fork")

    def test_untidy_maps_read_alike(self):
        recording = self.run_jitter("map")
        expected = self.folded(recording)
        path = next(self.dir.glob("perf-*.map"))
        text = path.read_text()
        variants = {"CRLF": text.replace("\n", "\r\n"), "no 0x": text.replace("0x", ""),
                    "blank lines": text.replace("\n", "\n\n"),
                    "cut": text + text[:text.index("stale") + 3]}
        for name, variant in variants.items():
            with self.subTest(name):
                path.write_bytes(variant.encode())
                self.assertEqual(self.folded(recording), expected)

    def test_jit_dir_and_a_missing_map(self):
        recording = self.run_jitter("map")
        path = next(self.dir.glob("perf-*.map"))
        (self.dir / "maps").mkdir()
        path.rename(self.dir / "maps" / path.name)
        self.assertIn(path.name, self.warnings(recording)["missing-jit-symbols"])
        self.assert_mostly(self.folded(recording, "--jit-dir", "maps"), "fresh")
        entry = self.binary(".map", recording, "--jit-dir", "maps")
        self.assertEqual((entry["match"], entry["file"]), ("unverified", f"maps/{path.name}"))

    def check_by_time(self, recording):
        stacks = self.folded(recording)
        for caller, name in ("first", "first"), ("second", "second"), ("moved", "second"):
            own = {stack: weight for stack, weight in stacks.items() if f"call_{caller}" in stack}
            self.assertGreater(share(own, lambda stack: stack[-1] == name), 0.9, own)

    def test_a_jitdump_resolves_by_time(self):
        recording = self.run_jitter("dump", *MONOTONIC)
        self.check_by_time(recording)
        levels = {chain[0][:3] for chain in self.chains(None, recording).values()}
        self.assertLessEqual({("first", "/toy/loop.toy", 10), ("second", "/toy/loop.toy", 20)},
                             levels)

    def test_perf_inject(self):
        recording = self.run_jitter("dump", *MONOTONIC)
        if self.run_program("perf", "inject", "--jit", "-i", recording, "-o", "injected.data",
                            status=None).returncode:
            self.skipTest("this perf cannot inject JIT code")
        next(self.dir.glob("jit-*.dump")).unlink()
        stacks = self.folded("injected.data")
        self.assert_mostly(stacks, "call_first", "run", "first", least=0.2)
        self.assert_mostly(stacks, "call_second", "run", "second", least=0.2)


class Ownership(NamingCase):
    """Whose code a perf map is taken to describe."""

    def setUp(self):
        super().setUp()
        self.pid = 2**22 + os.getpid()  # Above any real one.
        self.recording = Recording()

    def run_code(self, time):
        self.recording.comm(self.pid, f"at{time}", time * MS, is_exec=True)
        self.recording.mmap(self.pid, 0x10000, 0x1000, "//anon", time * MS + 1)
        self.recording.sample(self.pid, time * MS + 2, [USER, 0x10010])

    def write_map(self, folder):
        path = folder / f"perf-{self.pid}.map"
        self.addCleanup(path.unlink)
        path.write_text("10000 100 compiled\n")
        return path

    def stacks(self, *arguments):
        return set(self.folded(self.recording.write(self.dir / "perf.data"), *arguments))

    def test_a_reused_pid_names_only_its_last_program(self):
        self.run_code(1)
        self.recording.exit(self.pid, 2 * MS)
        self.recording.fork(self.pid, 1, 3 * MS)
        self.run_code(4)
        self.write_map(self.dir)
        named = {stack for stack in self.stacks() if "compiled" in stack}
        self.assertEqual(named, {("at4", "compiled")})

    def test_tmp_serves_only_the_recording_host(self):
        self.run_code(1)
        self.write_map(Path("/tmp"))
        self.assertNotIn(("at1", "compiled"), self.stacks())
        self.recording.features[3] = self.recording.string(os.uname().nodename)
        self.assertEqual(self.stacks(), {("at1", "compiled")})

    def test_another_users_map_in_tmp_needs_jit_dir(self):
        if os.geteuid():
            self.skipTest("only root can give a file away")
        self.run_code(1)
        self.recording.features[3] = self.recording.string(os.uname().nodename)
        os.chown(self.write_map(Path("/tmp")), 12345, -1)
        self.assertNotIn(("at1", "compiled"), self.stacks())
        self.assertIn("another user", self.warnings("perf.data")["missing-jit-symbols"])
        self.assertEqual(self.stacks("--jit-dir", "/tmp"), {("at1", "compiled")})


class Spaces(NamingCase):
    """Functions and files may both have spaces in their names."""

    def level(self, mapped):
        recording = Recording()
        recording.mmap(10, 0x10000, 0x1000, "//anon")
        if mapped:
            recording.mmap(10, 0x20000, 0x1000, mapped)
        recording.sample(10, MS, [USER, 0x10004])
        chain, = self.chains(None, recording.write(self.dir / "perf.data")).values()
        return chain[0][:3]

    def test_in_a_perf_map(self):
        for name, level in (("JS:*get a b /my app/a.js:1:2", ("get a b", "/my app/a.js", 1)),
                            ("JS:*get a b.js:1:2", ("get a", "b.js", 1)),
                            ("JS:*GET /api /a.js:1:2", ("GET /api /a.js:1:2", "", 0)),
                            ("py::f:/a b/c.py", ("f", "/a b/c.py", 0))):
            (self.dir / "perf-10.map").write_text(f"10000 100 {name}\n")
            self.assertEqual(self.level(None), level)

    def place_in_v8_dump(self, name, file):
        """Like Node 24, this spoils the first 16 bytes of the line table's file names."""
        spoiled = b"\xf0" * min(16, len(file)) + file.encode()[16:] + b"\0"
        lines = struct.pack("<QQ", 0x10000, 2) + b"".join(
            struct.pack("<QII", 0x10040 + offset, line, 0) + spoiled
            for offset, line in ((0, 6), (4, 7)))
        load = struct.pack("<II4Q", 10, 10, 0x10000, 0x10000, 8, 1) + name.encode() + bytes(9)
        (self.dir / "jit-10.dump").write_bytes(
            struct.pack("<6IQQ", 0x4A695444, 1, 40, 62, 0xDEADBEEF, 10, 0, 0) + b"".join(
                struct.pack("<IIQ", kind, 16 + len(body), 0) + body
                for kind, body in ((2, lines), (0, load))))
        return self.level("/gone/jit-10.dump")[1:]

    def test_in_a_jitdump_of_v8(self):
        long, short = "/home/me/work/my project/script.js", "/a b/c.js"
        for function, script in (("f", long), ("", long), ("get a b", long), ("GET /api", long),
                                 ("f", short), ("get a b", short), ("f", "/srv/the old one /b.js")):
            with self.subTest(function=function, script=script):
                self.assertEqual(self.place_in_v8_dump(f"JS:*{function} {script}:1:2", script),
                                 (script, 7))

    def test_a_script_that_cannot_be_told_is_left_out(self):
        for function, script in ("f", "my a.js"), ("GET /api", "/a b/c.js"):
            self.assertEqual(self.place_in_v8_dump(f"JS:*{function} {script}:1:2", script), ("", 0))


class Runtimes(NamingCase):
    def record_runtime(self, *command, options=()):
        """The runtime writes its map to /tmp, where it is removed from afterwards."""
        recording = self.profile("-g", *options, "sh", "-c", 'echo $$ >pid; exec "$@"', "sh",
                                 *command)
        pid = (self.dir / "pid").read_text().strip()
        self.addCleanup(Path(f"/tmp/perf-{pid}.map").unlink, missing_ok=True)
        return recording

    def check_node(self, recording):
        stacks = self.folded(recording)
        ours = re.compile(r"(grind|drive) .*hot\.js")
        self.assertGreater(share(stacks, lambda stack: ours.search(stack[-1])), 0.4)
        self.assertNotIn("missing-jit-symbols", self.warnings(recording))

    def test_node_with_a_perf_map(self):
        self.check_node(self.record_runtime(need("node"), "--perf-basic-prof", PROGRAMS / "hot.js"))

    def test_node_with_a_jitdump_has_lines(self):
        recording = self.record_runtime(need("node"), "--perf-prof", "--no-turbo-inlining",
                                        PROGRAMS / "hot.js", options=MONOTONIC)
        self.check_node(recording)
        levels = [chain[0] for chain in self.chains(None, recording).values()
                  if "grind" in chain[0].name and chain[0].line]
        self.assertEqual({level.file for level in levels}, {str(PROGRAMS / "hot.js")})
        self.assertIn(line_of("Math.imul", "hot.js"), {level.line for level in levels})

    def find_python(self):
        probe = "import os, sys; sys.activate_stack_trampoline('perf'); print(os.getpid())"
        for name in (sys.executable, *(f"python3.{minor}" for minor in range(12, 20))):
            result = shutil.which(name) and self.run_program(name, "-c", probe, status=None)
            if result and result.returncode == 0:
                Path(f"/tmp/perf-{int(result.out)}.map").unlink(missing_ok=True)
                return name
        return self.skipTest("there is no Python 3.12 or later with perf support")

    def test_python(self):
        recording = self.record_runtime(self.find_python(), "-X", "perf", PROGRAMS / "mill.py",
                                        options=("--call-graph", "dwarf,16384"))
        chains = self.chains(None, recording, "--symbols", "names")
        levels = {chain[0][:2] for chain in chains.values()}
        self.assertIn(("Mill.grind", str(PROGRAMS / "mill.py")), levels)
        self.assertEqual([name for name, _ in levels if name.startswith("py::")], [])

    def test_python_recordings_of_a_newer_perf(self):
        folder = need_corpus() / "perf-new"
        for name in "py-map.data", "py-jit.data":
            with self.subTest(name):
                chains = self.chains(None, folder / name, "--symfs", folder / "symfs")
                self.assertIn("/app/ladder.py", {chain[0].file for chain in chains.values()})

"""Programs in containers: found through a live process, or matched to copies of their files."""
import os
import shutil
import signal
import struct
import time
import unittest
from pathlib import Path

from harness import need, share
from naming import NamingCase, names_in, need_x86_64
from synth import MS, USER, Recording

NAMESPACES = "-rmpf", "--kill-child"
# /tmp is hidden by the mount, so the files to install are opened before it.
INSTALL = "exec 3<jitter; mount -t tmpfs none /tmp; cd /tmp; cat <&3 >server; chmod +x server; "


class Live(NamingCase):
    def setUp(self):
        super().setUp()
        need_x86_64()
        if self.run_program(need("unshare"), *NAMESPACES, "mount", "-t", "tmpfs", "none", "/tmp",
                            status=None).returncode:
            raise unittest.SkipTest("namespaces cannot be made here")
        self.compile("jitter.c", "-O0", "-fno-omit-frame-pointer")
        self.addCleanup(self.stop)

    def launcher(self, script):
        """Returns a command that ends when the work is done, and leaves the container running."""
        (self.dir / "inside.sh").write_text(script)
        return "sh", "-c", (f"(unshare {' '.join(NAMESPACES)} sh -e inside.sh 2>/dev/null & "
                            "echo $! >>pids) | head -n 1")

    def start(self, mode, *options, before=""):
        return self.profile("-N", *options,
                            *self.launcher(f"{INSTALL}{before}exec ./server {mode} linger"))

    def root(self):
        pid = (self.dir / "pids").read_text().split()[-1]
        return Path(f"/proc/{pid}/root")

    def stop(self):
        pids = self.dir / "pids"
        for pid in pids.read_text().split() if pids.exists() else ():
            children = Path(f"/proc/{pid}/task/{pid}/children")
            inside = children.read_text().split() if children.exists() else []
            os.kill(int(pid), signal.SIGKILL)
            while any(os.path.exists(f"/proc/{child}/root") for child in inside):
                time.sleep(0.01)
        pids.unlink(missing_ok=True)

    def assert_named(self, recording, *options):
        stacks = self.folded(recording, "--comm", "server", *options)
        self.assert_mostly(stacks, "main", "with_map", "call_first", "run", "fresh")
        self.assertEqual([name for name in names_in(stacks) if name.startswith("server+")], [])

    def test_native_and_generated_code_are_named_with_no_flag(self):
        for options in (), ("-z",), ("--buildid-mmap",):
            with self.subTest(options):
                self.assert_named(self.start("map", "--call-graph", "dwarf,2048", *options))

    def test_a_program_that_was_deleted(self):
        recording = self.start("map", "-g", "-B")
        (self.root() / "tmp" / "server").unlink()
        self.assert_named(recording)

    def test_a_jitdump(self):
        self.assertLessEqual({"first", "second"},
                             names_in(self.folded(self.start("dump", "-g", "-k", "mono"))))

    def test_links_stay_inside_the_container(self):
        """The map is a link to a path that the host has too."""
        recording = self.start("map", "-g")
        inside = Path(f"{self.root()}{self.dir}")
        inside.mkdir(parents=True, exist_ok=True)
        link = self.root() / "tmp" / "perf-1.map"
        text = link.read_text()
        (inside / "real.map").write_text(text)
        (self.dir / "host.map").write_text(text.replace("fresh", "outside"))
        for target, name in ((f"{self.dir}/real.map", "fresh"),
                             (f"../../../..{self.dir}/real.map", "fresh"),
                             (f"{self.dir}/host.map", None), ("perf-1.map", None)):
            with self.subTest(target):
                link.unlink()
                link.symlink_to(target)
                names = names_in(self.folded(recording)) & {"fresh", "outside"}
                self.assertEqual(names, {name} - {None})

    def test_a_process_that_began_later_is_not_the_recorded_one(self):
        recording = self.start("map", "-g", "-B")
        os.utime(recording, (time.time() - 3600,) * 2)
        self.assertEqual(names_in(self.folded(recording)) & {"fresh", "call_first"}, set())

    def test_nor_does_the_next_container_stand_in_for_one_that_is_gone(self):
        recording = self.start("map", "-g", "-B")
        self.stop()
        self.compile("jitter.c", "-O0", "-Dcall_first=impostor")
        self.run_program(*self.launcher(f"{INSTALL}exec ./server map linger"))
        self.assertEqual(names_in(self.folded(recording)) & {"fresh", "impostor", "run"}, set())

    def test_files_copied_out_serve_afterwards(self):
        recording = self.start("map", "-g")
        shutil.copytree(self.root() / "tmp", self.dir / "copies")
        self.stop()
        self.assertIn("--jit-dir", self.warnings(recording)["missing-jit-symbols"])
        self.assert_named(recording, "--jit-dir", "copies", "--debug-dir", "copies")

    def test_so_does_a_jitdump(self):
        recording = self.start("dump", "-g", "-k", "mono")
        shutil.copytree(self.root() / "tmp", self.dir / "copies")
        self.stop()
        stacks = self.folded(recording, "--comm", "server", "--jit-dir", "copies")
        self.assertGreater(share(stacks, lambda stack: stack[-1] in ("first", "second")), 0.8)


class Copies(NamingCase):
    """Pids 500 and 600 were each pid 1 of a container."""

    def record(self, addresses, dump=False):
        recording = Recording()
        for pid, address in zip((500, 600), addresses):
            recording.comm(pid, f"p{pid}")
            if dump:
                recording.mmap(pid, 0x1000, 0x1000, "/app/jit-1.dump")
            recording.mmap(pid, address, 0x1000, "//anon")
            recording.sample(pid, MS, [USER, address + 4])
        recording.write(self.dir / "perf.data")

    def copy(self, path, address, name):
        path = self.dir / path
        path.parent.mkdir(exist_ok=True)
        load = struct.pack("<II4Q", 1, 1, address, address, 8, 1) + name.encode() + bytes(9)
        path.write_bytes(f"{address:x} 100 {name}\n".encode() if path.suffix == ".map" else
                         struct.pack("<6IQQIIQ", 0x4A695444, 1, 40, 62, 0, 1, 0, 0, 0,
                                     16 + len(load), 0) + load)

    ARGUMENTS = "perf.data", "--jit-dir", "a", "--jit-dir", "b"

    def named(self):
        return {stack for stack in self.folded(*self.ARGUMENTS) if "0x" not in stack[-1]
                and not stack[-1].startswith("[")}

    def test_each_goes_to_the_process_that_it_fits(self):
        for name in "perf-1.map", "jit-1.dump":
            with self.subTest(name):
                self.record([0x10000, 0x900000], dump=name.endswith("dump"))
                self.copy(f"a/{name}", 0x900000, f"of 600 in {name}")
                self.copy(f"b/{name}", 0x10000, f"of 500 in {name}")
                self.assertEqual(self.named(), {("p500", f"of 500 in {name}"),
                                                ("p600", f"of 600 in {name}")})

    def check_renaming(self, name):
        self.record([0x10000], dump=name.endswith("dump"))
        self.copy(f"a/{name}", 0x10000, "right")
        self.copy(f"b/{name}", 0x10000, "wrong")
        self.assertEqual(self.named(), set())
        renamed = name.replace("1", "500")
        self.assertRegex(self.spconvert(*self.ARGUMENTS, "--info").err,
                         f"both a/{name} and b/{name} fit .*; rename .* to {renamed}")
        (self.dir / "a" / name).rename(self.dir / "a" / renamed)
        self.assertEqual(self.named(), {("p500", "right")})

    def test_two_maps_that_fit_must_be_renamed(self):
        self.check_renaming("perf-1.map")

    def test_two_jitdumps_that_fit_must_be_renamed(self):
        self.check_renaming("jit-1.dump")

    def test_a_map_that_fits_two_processes_names_neither(self):
        self.record([0x10000, 0x10000])
        self.copy("a/perf-1.map", 0x10000, "whose")
        (self.dir / "b").mkdir()
        self.assertEqual(self.named(), set())
        self.assertRegex(self.spconvert(*self.ARGUMENTS, "--info").err,
                         "a/perf-1.map fits .* another process; .* to perf-500.map")

    def record_workers(self, offsets):
        """Pid 400 maps the memory, and forks the others. Each runs code at its offsets."""
        recording = Recording()
        recording.mmap(400, 0x10000, 0x1000, "//anon")
        for pid, own in offsets.items():
            if pid != 400:
                recording.fork(pid, 400, MS)
            recording.comm(pid, f"p{pid}", 2 * MS)
            for offset in own:
                recording.sample(pid, 3 * MS, [USER, 0x10000 + offset])
        recording.write(self.dir / "perf.data")
        (self.dir / "b").mkdir()

    def test_a_worker_does_not_take_its_siblings_names(self):
        self.record_workers({500: range(0, 0x100, 8), 600: [0, 8]})
        self.copy("a/perf-3.map", 0x10000, "alpha")
        (self.dir / "b" / "perf-4.map").write_text("10000 10 beta\n")
        self.assertEqual(self.named(), set())
        self.assertRegex(self.spconvert(*self.ARGUMENTS, "--info").err,
                         "both a/perf-3.map and b/perf-4.map .* perf-600.map, .* perf-400.map")
        (self.dir / "b" / "perf-4.map").rename(self.dir / "b" / "perf-600.map")
        self.assertEqual(self.named(), {("p500", "alpha"), ("p600", "beta")})

    def test_workers_share_the_map_that_fits_their_parent(self):
        self.record_workers({400: [0], 500: [8], 600: [16]})
        self.copy("a/perf-1.map", 0x10000, "shared")
        self.assertEqual(self.named(), {(f"p{pid}", "shared") for pid in (400, 500, 600)})

    def test_the_map_of_another_recorded_process_is_not_borrowed(self):
        self.record([0x10000, 0x10000])
        self.copy("a/perf-600.map", 0x10000, "its own")
        (self.dir / "b").mkdir()
        self.assertEqual(self.named(), {("p600", "its own")})

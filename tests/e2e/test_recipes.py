"""Runs the recipes of doc/recording.md as they are written."""
import os
import re
import shutil
import subprocess
import time
from pathlib import Path

from harness import (PROGRAMS, SOURCE, SPCONVERT, Case, need, need_perf, need_perf_python,
                     need_working)

JAVA = """
public class App {
    static long grind(long x) {
        for (int i = 0; i < 100000; i++)
            x = x * 31 + i;
        return x;
    }
    public static void main(String[] arguments) {
        long x = 0;
        for (int i = 0; i < 2000; i++)
            x = grind(x);
        System.out.println(x);
    }
}
"""
# The rest depend on the machine: its kernel's symbols, its load and its debug packages.
FAULTS = ("no-call-graph|missing-jit-symbols|interpreted-code|(missing|mismatched|broken)-binary"
          "|unverified-binary")


def blocks_under(heading):
    page = (SOURCE / "doc" / "recording.md").read_text()
    section = re.search(rf"(?ms)^### {re.escape(heading)}\n(.*?)^#", page)[1]
    return re.findall(r"(?s)```sh\n(.*?)```", section)


class Recipes(Case):
    def setUp(self):
        super().setUp()
        need_perf()
        (self.dir / "bin").mkdir()
        (self.dir / "bin" / "spconvert").write_text(f'#!/bin/sh\nexec "{SPCONVERT}" "$@"\n')
        (self.dir / "bin" / "spconvert").chmod(0o755)
        self.env["PATH"] = f"{self.dir}/bin:{self.env['PATH']}"
        self.addCleanup(self.remove_maps)

    def remove_maps(self):
        recording = self.dir / "perf.data"
        for binary in self.report(recording)["binaries"] if recording.exists() else ():
            if re.fullmatch(r"/tmp/perf-\d+\.map", binary["file"] or ""):
                Path(binary["file"]).unlink()

    def follow(self, block):
        result = self.run_program("sh", "-ec", block.replace("sleep 10", "sleep 0.5"))
        self.assertNotRegex(result.err, FAULTS)

    def assert_calls(self, caller, callee, recording="perf.data", *options):
        stacks = "\n".join(";".join(stack) for stack in self.folded(recording, *options))
        self.assertRegex(stacks, f"{caller}.*;.*{callee}")

    def check(self, heading, source, name, caller, callee):
        shutil.copy(PROGRAMS / source, self.dir / name)
        self.follow(blocks_under(heading)[0])
        self.assert_calls(caller, callee)

    def test_c(self):
        need("cc")
        self.check("C and C++", "spin.c", "app.c", "main", "leaf")

    def test_rust(self):
        self.env.setdefault("RUSTUP_HOME", os.path.expanduser("~/.rustup"))
        need_working("rustc", self.env)
        self.check("Rust", "words.rs", "app.rs", "lang_start", "app::")

    def test_go(self):
        need("go")
        self.check("Go", "stir.go", "app.go", r"runtime\.main", r"main\.")

    def test_java(self):
        need("java")
        (self.dir / "App.java").write_text(JAVA)
        self.run_program(need("javac"), "-J-XX:TieredStopAtLevel=1", "App.java")
        self.follow(blocks_under("Java")[0])
        self.assert_calls("JavaMain", r"App\.(grind|main)")

    def test_node(self):
        need("node")
        self.check("Node", "hot.js", "app.js", "node::", "(grind|drive)")

    def test_python(self):
        (self.dir / "bin" / "python3").write_text(f'#!/bin/sh\nexec "{need_perf_python()}" "$@"\n')
        (self.dir / "bin" / "python3").chmod(0o755)
        self.check("Python", "mill.py", "app.py", "<module>", r"Mill\.grind")

    def start_container(self):
        """Returns the pid of a program whose file only its own mount namespace has."""
        unshare = need("unshare"), "-rm"
        if self.run_program(*unshare, "mount", "-t", "tmpfs", "none", "/tmp",
                            status=None).returncode:
            self.skipTest("namespaces cannot be made here")
        self.compile("sorting.c", "-DSECONDS=100")
        process = subprocess.Popen(
            [*unshare, "sh", "-ec", "exec 3<sorting; mount -t tmpfs none /tmp; cat <&3 >/tmp/app; "
                                    "chmod +x /tmp/app; exec /tmp/app"], cwd=self.dir)
        self.addCleanup(process.wait)
        self.addCleanup(process.kill)
        while process.poll() is None and Path(f"/proc/{process.pid}/comm").read_text() != "app\n":
            time.sleep(0.01)
        return process

    def test_a_container(self):
        process = self.start_container()
        self.env["PID"] = str(process.pid)
        live, saving, later = blocks_under("A container")
        self.follow(live)
        self.assert_calls("main", "compare")
        self.follow(saving.replace("/app/server", "/tmp/app"))
        process.kill()
        process.wait()
        shutil.rmtree(self.dir / ".debug", ignore_errors=True)
        self.follow(later)
        self.assert_calls("main", "compare", "perf.data", "--debug-dir", "files")

    def test_a_spool_for_another_machine(self):
        there, here = blocks_under("Recording on one machine, reading on another")[:2]
        self.compile("spin.c", name="app")
        self.follow(there)
        for name in "app", "perf.data":
            (self.dir / name).unlink()
        shutil.rmtree(self.dir / ".debug", ignore_errors=True)
        self.follow(here)
        self.assert_calls("main", "leaf", "app.spool")

    def test_an_archive_for_another_machine(self):
        there, here = blocks_under("Recording on one machine, reading on another")[2:]
        need("bzip2")
        self.compile("spin.c", name="app")
        if "is not a perf-command" in self.run_program("perf", "archive", status=None).err:
            self.skipTest("this perf has no `perf archive`")
        self.follow(there)
        (self.dir / "app").unlink()
        shutil.rmtree(self.dir / ".debug")
        self.follow(here)
        self.assert_calls("main", "leaf", "perf.data", "--debug-dir", "files")

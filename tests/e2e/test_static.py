"""`make static` builds one file that needs nothing around it."""
import os
import shutil
import subprocess

from harness import BUILD, TESTDATA, Case, need

STATIC = BUILD / "spconvert-static"
FORMATS = ("perfetto", "firefox", "pprof", "folded", "spool")


class Static(Case):
    def setUp(self):
        super().setUp()
        if not STATIC.exists():
            self.skipTest("the static command was not built; `make check` builds it where it can")

    def in_empty_root(self):
        """Returns the words that run a command with the test's folder as its root."""
        words = [need("chroot"), self.dir]
        if os.geteuid() != 0:
            words = [need("unshare"), "--map-root-user", *words]
        # The status for a command that is not found shows that the root was entered.
        if subprocess.run([*words, "/absent"], capture_output=True).returncode != 127:
            self.skipTest("this user cannot change the root")
        return words

    def test_it_gives_the_same_bytes_in_an_empty_root(self):
        enter = self.in_empty_root()
        for path in (STATIC, TESTDATA / "steps", TESTDATA / "steps-z.data",
                     TESTDATA / "steps-sched.data"):
            shutil.copy(path, self.dir)
        # The second has kernel frames, which /proc might name outside the root alone.
        for recording, level in (("steps-z.data", "full"), ("steps-sched.data", "none")):
            for output_format in FORMATS:
                with self.subTest(recording=recording, format=output_format):
                    arguments = (recording, "--symfs", ".", "--symbols", level,
                                 "-f", output_format, "-o", "-")
                    alone = self.run_program(*enter, "/spconvert-static", *arguments)
                    self.assertEqual(alone.stdout, self.spconvert(*arguments).stdout)
        named = self.run_program(*enter, "/spconvert-static", "steps-z.data", "--symfs", ".",
                                 "-f", "folded", "-o", "-")
        self.assertIn("run;parse;checksum", named.out)

    def test_it_says_what_it_lacks(self):
        self.assertNotIn("debuginfod", self.run_program(STATIC, "--version").out)
        result = self.run_program(STATIC, "--debuginfod", TESTDATA / "steps.data", "--info",
                                  status=None)
        self.assertNotEqual(result.returncode, 0)
        self.assertIn("debuginfod", result.err)

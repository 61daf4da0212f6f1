"""./bootstrap, on a toy project and with stand-ins for the system's tools."""
import shutil

from harness import SOURCE, Case, need

# The stand-ins log their calls. A library counts as installed once apt-get was asked for one.
TOOLS = {
    "apt-cache": "echo Package",
    "apt-get": 'echo noise; case "$*" in *install*) : >"$HOME/installed" ;; esac',
    "autoreconf": 'echo noise; cp "$HOME/bin/configure" .',
    "configure": "echo noise; cp \"$HOME/bin/config.status\" .; : >Makefile",
    "config.status": "echo \"'CFLAGS=-O1 -g'\"",
    "make": 'echo noise; read -r stolen; [ -z "$BREAK" ] && cp "$HOME/bin/spconvert" .',
    "spconvert": 'read -r line; printf "%s\\n" "$PWD" "$line" "$@"; exit 3',
    "pkg-config": '[ "$2" != libzstd ] || [ -f "$HOME/installed" ]',
    "sudo": '"$@"', "id": "echo 1000", "cc": "", "automake": "", "libtoolize": "",
}


class Bootstrap(Case):
    def setUp(self):
        super().setUp()
        self.project = self.dir / "a project"
        for folder in self.project, self.dir / "bin":
            folder.mkdir()
        shutil.copy(SOURCE / "bootstrap", self.project)
        (self.project / "configure.ac").touch()
        for name, body in TOOLS.items():
            tool = self.dir / "bin" / name
            tool.write_text(f'#!/bin/sh\necho {name} "$@" >>"$HOME/calls"\n{body}\n')
            tool.chmod(0o755)
        for name in "cp", "dirname", "env", "grep", "mkdir", "nproc", "sed":
            (self.dir / "bin" / name).symlink_to(need(name))
        self.env = {"HOME": str(self.dir), "PATH": str(self.dir / "bin")}

    def bootstrap(self, *arguments, **options):
        (self.dir / "calls").write_text("")
        return self.run_program("a project/bootstrap", *arguments, **options)

    def calls(self, tool):
        return [line for line in (self.dir / "calls").read_text().splitlines()
                if line.startswith(tool)]

    def test_alone_it_installs_nothing(self):
        self.bootstrap()
        self.assertEqual(self.calls(""), ["autoreconf --install"])

    def test_run_installs_builds_and_leaves_the_streams_to_the_command(self):
        result = self.bootstrap("run", "-", "a b", input=b"input\n", status=3)
        self.assertEqual(result.out.splitlines(), [str(self.dir), "input", "-", "a b"])
        self.assertRegex(self.calls("sudo")[-1], r"apt-get .*install \S+ libzstd-dev$")
        self.assertTrue((self.project / "build" / "spconvert").exists())
        result = self.bootstrap("run", status=3)
        self.assertEqual((result.err, self.calls("apt"), self.calls("configure")), ("", [], []))

    def test_a_configured_source_folder_keeps_its_options(self):
        self.bootstrap()
        self.run_program("./configure", cwd=self.project)
        self.bootstrap("run", status=3)
        self.assertEqual(self.calls("configure"), ["configure CFLAGS=-O1 -g"])
        self.assertFalse((self.project / "build").exists())

    def test_without_apt_it_names_the_packages(self):
        (self.dir / "bin" / "apt-get").unlink()
        self.assertIn("then run this again: libzstd-devel", self.bootstrap("run", status=1).err)

    def test_a_failed_build_shows_its_output_and_runs_nothing(self):
        self.bootstrap("run", status=3)
        self.env["BREAK"] = "yes"
        result = self.bootstrap("run", status=1)
        self.assertRegex(result.err, r"noise\nbootstrap: 'make -j\d+' failed")
        self.assertEqual(result.out, "")

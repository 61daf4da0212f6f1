"""Many inputs in one command, the report, and --strict."""
import json
import os
import resource

from command import CommandCase


class Batch(CommandCase):
    def test_outputs_mirror_the_inputs(self):
        self.recording("a/perf.data")
        self.recording("b/c/run.data.gz")
        absolute = self.recording("d/perf.data")
        (self.dir / "work").mkdir()
        self.spconvert("../a/./perf.data", "../b//c/run.data.gz", absolute, "-d", "out/new/",
                       "-f", "pprof,folded", cwd=self.dir / "work")
        stems = ["a/perf", "b/c/run", f"{self.dir}/d/perf"[1:]]
        self.assertEqual(self.files("work"), {f"out/new/{stem}{suffix}" for stem in stems
                                              for suffix in (".pb.gz", ".folded")})

    def test_a_collision_is_refused_before_any_work(self):
        for name in "first.data", "a/x.data", "a/x.data.gz":
            self.recording(name)
        self.assertIn("out/a/x.pftrace: both a/x.data and a/x.data.gz would write it",
                      self.refusal("first.data", "a/x.data", "a/x.data.gz", "-d", "out"))
        self.assertIn("would write it", self.refusal("first.data", "first.data", "-d", "out"))
        self.assertFalse((self.dir / "out").exists())

    def test_one_output_does_not_replace_another_input(self):
        self.recording("x.data")
        self.recording("out/x.spool")
        self.assertIn("would overwrite the input out/x.spool",
                      self.refusal("x.data", "out/x.spool", "-d", "out", "-f", "spool"))

    def test_a_bad_input_fails_alone(self):
        self.recording("a.data")
        self.recording("d.data", lost=3)
        (self.dir / "b.data").write_text("not a recording\n" * 20)
        result = self.spconvert("a.data", "b.data", "c.data", "d.data", "-d", "out", "--strict",
                                "--report", "out/report.json", status=1)
        self.assertEqual(self.files("out"), {"a.pftrace", "d.pftrace", "report.json"})
        entries = json.loads(self.read("out/report.json"))["inputs"]
        self.assertEqual(
            [(e["path"], e["status"], e["error"] and e["error"]["code"], e["outputs"])
             for e in entries],
            [("a.data", "ok", None, ["out/a.pftrace"]), ("b.data", "failed", "unrecognized", []),
             ("c.data", "failed", "io", []), ("d.data", "warning", None, ["out/d.pftrace"])])
        self.assertEqual(len({tuple(entry) for entry in entries}), 1)
        for entry in entries[1:3]:
            self.assertEqual(result.err.count(f"spconvert: {entry['error']['message']}\n"), 1)
        self.assertTrue(result.err.endswith(
            "Converted 2 of 4 inputs into out: 1 with warnings, 2 failed\n"))

    def test_nothing_depends_on_the_number_of_jobs(self):
        names = [f"{i}.data" for i in range(12)]
        for i, name in enumerate(names):
            self.recording(name, samples=100 if i % 4 else 20000, lost=i)
        runs = []
        for jobs in 1, 3, 16:
            result = self.spconvert(*names, "-d", "out", "-f", "perfetto,firefox", "-j", jobs,
                                    "--report", "-")
            info = self.spconvert(*names, "--info", "-j", jobs)
            outputs = {name: self.read(f"out/{name}") for name in self.files("out")}
            runs.append((result.out, result.err, info.out, info.err, outputs))
        self.assertEqual(runs[1], runs[0])
        self.assertEqual(runs[2], runs[0])
        self.spconvert("5.data", "-o", "alone.json.gz")
        self.assertEqual(self.read("alone.json.gz"), self.read("out/5.json.gz"))

    def test_open_files_do_not_pile_up(self):
        names = [self.recording(f"{i}.data", samples=4).name for i in range(100)]
        self.spconvert(*names, "-d", "out", "-j", "2",
                       preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (40, 40)))
        self.assertEqual(len(self.files("out")), 100)

    def test_a_folder_that_cannot_be_made(self):
        self.recording("a/perf.data")
        self.recording("b/perf.data")
        (self.dir / "out").mkdir()
        (self.dir / "out/a").touch()
        result = self.spconvert("a/perf.data", "b/perf.data", "-d", "out", status=1)
        self.assertIn("out/a/perf.pftrace: cannot create its folder: Not a directory", result.err)
        self.assertIn("b/perf.pftrace", self.files("out"))
        result = self.spconvert("a/perf.data", "-d", "out/a", status=1)
        self.assertEqual(result.err,
                         "spconvert: out/a: cannot create the folder: Not a directory\n")


class Report(CommandCase):
    def test_every_key(self):
        self.recording(samples=100, missing=10, lost=7)
        self.spconvert("-o", "out.pftrace", "--report", "report.json")
        report = json.loads(self.read("report.json"))
        entry = report["inputs"][0]
        entry["binaries"].sort(key=lambda binary: -binary["samples"])
        self.assertIn("/nowhere/libgone.so", entry["binaries"][1].pop("searched"))
        self.assertTrue(entry["binaries"][0].pop("searched"))
        self.assertRegex(entry["binaries"][0].pop("file"), r"perf-4242\.map$")
        self.assertEqual([warning["code"] for warning in entry.pop("warnings")],
                         ["lost-records", "missing-binary"])
        self.assertEqual(entry.pop("functions")[0], {"name": "hot", "module": "[jit]", "file": None,
                                                     "self": 68_000_000, "total": 68_000_000})
        self.assertEqual(report, {
            "version": 1, "spconvert": self.spconvert("-V").out.split()[1], "inputs": [{
                "path": "perf.data", "status": "warning", "error": None,
                "outputs": ["out.pftrace"], "duration_ns": 99_000_000,
                "events": [{"name": "cpu-clock", "perf_names": ["cpu-clock"],
                            "unit": "nanoseconds", "samples": 100, "weight": 100_000_000}],
                "lost_records": 7, "stitched_stacks": 0, "labels": {}, "runs": [],
                "stacks": {"complete": 0, "unverified": 100, "truncated": {}},
                "frames": {"total": 200, "named": 190},
                "binaries": [
                    {"path": "/tmp/perf-4242.map", "build_id": None, "samples": 100,
                     "match": "unverified"},
                    {"path": "/nowhere/libgone.so", "build_id": None, "samples": 10,
                     "match": "missing", "file": None}]}]})

    def test_any_file_name_gives_valid_json_and_safe_messages(self):
        name = os.fsdecode(b'a "b"\\\n\x1b[2J\xff\xc3\xa9\xed\xa0\x80\xe2\x82')
        self.recording(name, lost=1)
        result = self.spconvert(name, "-d", "out", "--report", "-")
        self.assertEqual(json.loads(result.stdout.decode())["inputs"][0]["path"],
                         'a "b"\\\n\x1b[2J\ufffd\u00e9' + "\ufffd" * 5)
        self.assertEqual(len(result.stderr.decode().split("\n")), 4)
        self.assertNotIn("\x1b", result.err + self.spconvert(name, "--info").out)

    def test_on_standard_output_it_replaces_the_description(self):
        self.recording()
        self.assertEqual(json.loads(self.spconvert("--info", "--report", "-").out)["inputs"],
                         [self.report()])

    def test_it_is_appended_to_a_redirected_standard_output(self):
        self.recording()
        (self.dir / "log").write_text("before\n")
        with open(self.dir / "log", "ab") as log:
            self.spconvert("--report", "/dev/stdout", stdout=log)
        self.assertTrue(self.read("log").startswith(b'before\n{"version": 1'))

    def test_it_replaces_a_file_through_a_link_and_keeps_its_mode(self):
        self.recording()
        (self.dir / "old").touch(mode=0o640)
        os.symlink("old", self.dir / "link")
        self.spconvert("--report", "link")
        self.spconvert("--report", "new", umask=0o022)
        self.assertEqual(self.read("old"), self.read("new"))
        self.assertEqual([(self.dir / name).stat().st_mode & 0o777 for name in ("old", "new")],
                         [0o640, 0o644])

    def test_one_that_cannot_be_written_is_a_failure(self):
        self.recording()
        result = self.spconvert("--report", "no/report.json", status=1)
        self.assertIn("spconvert: no/report.json: cannot write: No such file", result.err)
        self.assertIn("perf.pftrace", self.files())

    def test_a_failed_output_leaves_the_others(self):
        self.recording()
        result = self.spconvert("-o", "no/a.folded", "-o", "b.folded", "--report", "-", status=1)
        entry = json.loads(result.out)["inputs"][0]
        self.assertEqual((entry["status"], entry["error"]["code"], entry["outputs"]),
                         ("failed", "io", ["b.folded"]))


class Strict(CommandCase):
    def test_the_outputs_are_written_first(self):
        self.recording(lost=1)
        self.spconvert("--strict", status=3)
        self.assertIn("perf.pftrace", self.files())

    def test_which_warnings_count(self):
        self.recording(lost=1, missing=10)
        for arguments, status in [
            ("", 0), ("--strict --info", 3), ("--strict=throttled", 0),
            ("--strict=throttled,lost-records", 3), ("--strict=lost-records --strict=throttled", 3),
            ("--strict --no-warn lost-records", 3),
            ("--strict --no-warn lost-records,missing-binary", 0),
        ]:
            self.spconvert(*arguments.split(), status=status)

    def test_a_healthy_recording_passes(self):
        self.assertEqual(self.spconvert(self.recording(), "--strict", "-q").err, "")

    def test_a_silenced_warning_is_gone_everywhere(self):
        self.recording(lost=1)
        self.assertNotIn("lost", self.spconvert("--no-warn", "lost-records").err)
        entry = self.report("--no-warn", "lost-records")
        self.assertEqual((entry["status"], entry["warnings"], entry["lost_records"]), ("ok", [], 1))

    def test_quiet_still_says_why_it_failed(self):
        self.recording(lost=1, missing=10)
        self.assertEqual(self.spconvert("-q").err, "")
        self.assertRegex(self.spconvert("-q", "--strict=lost-records", status=3).err,
                         r"\Aspconvert: perf.data: [^\n]* \[lost-records\]\n\Z")


class Descriptors(CommandCase):
    def test_more_jobs_than_descriptors(self):
        self.recording(missing=10)
        self.spconvert("-o", "perf.spool")
        inputs = [f"{i}.{('data', 'spool')[i % 2]}" for i in range(100)]
        for name in inputs:
            os.link(self.dir / f"perf.{name.split('.')[1]}", self.dir / name)
        for arguments in ("-d", "out", "-f", "pprof,folded"), ("--merge",):
            self.spconvert(*inputs, "-j64", *arguments,
                           preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64)))
        self.assertEqual(len(self.files("out")), 200)

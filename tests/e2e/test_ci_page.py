"""The commands of doc/ci.md do what the page says."""
import re
import textwrap

from command import CommandCase
from harness import BUILD, SOURCE, need, need_perf

PAGE = (SOURCE / "doc" / "ci.md").read_text()
BLOCKS = re.findall(r"(?s)```sh\n(.*?)```", PAGE)
RECORD, STORE, GATE, *OTHERS = BLOCKS


class Job(CommandCase):
    def setUp(self):
        super().setUp()
        self.env.update(PATH=f"{BUILD}:{self.env['PATH']}", GITHUB_SHA="4f2a", INDEX="0", TOTAL="2",
                        GITHUB_STEP_SUMMARY=str(self.dir / "summary.md"))

    def step(self, script, **options):
        return self.run_program(need("bash"), "-ec", script, **options)

    def built_runs(self, hot):
        for run in range(1, 6):
            self.recording(f"runs/{run}.data",
                           stacks=[["main", "hot"]] * (hot + run) + [["main", "cold"]] * 100)

    def test_the_workflow_has_the_same_commands(self):
        for block in RECORD, STORE, GATE:
            self.assertIn(textwrap.indent(block, " " * 10), PAGE)

    def test_the_gate_passes_an_equal_build_and_fails_a_slower_one(self):
        self.built_runs(100)
        self.step(STORE)
        self.step(GATE)
        self.built_runs(160)
        self.step(GATE, status=4)
        self.assertRegex(self.read("summary.md").decode(), r"(?s)4f2a.*Slower.*hot")
        self.assertIn(b"<html", self.read("diff.html"))

    def test_what_it_records_can_be_stored_and_compared(self):
        need_perf()
        self.compile("regress.cpp", name="bench", compiler="g++")
        (self.dir / "app").write_text("#!/bin/sh\nexec ./bench 500000\n")
        (self.dir / "app").chmod(0o755)
        self.step(RECORD + STORE + GATE)
        self.assertIn("5 base runs against 5 new", self.read("summary.md").decode())

    def test_the_other_commands(self):
        need("jq")
        self.built_runs(100)
        for block in OTHERS:
            if "parallel" not in block:
                self.step(block)
        self.assertLessEqual({"profiles/index.html", "profiles/runs/1.pb.gz", "late.pftrace",
                              "named.spool", "report.json"}, self.files())

    def test_gnu_parallel(self):
        need("parallel")
        self.built_runs(100)
        self.step(next(block for block in OTHERS if "parallel" in block))
        self.assertIn("profiles/runs/5.pftrace", self.files())

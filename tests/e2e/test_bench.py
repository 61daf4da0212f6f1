"""The benchmark runs, and refuses to time a wrong result. No time is judged here."""
import json
import sys
import unittest

from harness import BUILD, SOURCE, Case, need_perf


@unittest.skipIf(sys.version_info < (3, 10), "the benchmark needs Python 3.10")
class Bench(Case):
    def bench(self, rows, **options):
        return self.run_program(sys.executable, "-B", SOURCE / "bench" / "run.py", "--build", BUILD,
                                "--dir", "data", "--rounds", "1", "--rows", rows, "--tools", "perf",
                                **options).out

    def test_a_workload_is_recorded_once_and_its_totals_are_checked(self):
        need_perf()
        self.assertRegex(self.bench("small"), r"\| Short CPython run.* \| [\d.]+ s, \d+ MB \|")
        path = self.dir / "data" / "small" / "totals.json"
        totals = json.loads(path.read_text())
        path.write_text(json.dumps({event: [count + 1, weight]
                                    for event, (count, weight) in totals.items()}))
        output = self.bench("small", status=1)
        self.assertIn("FAILED small", output)
        self.assertNotIn("### Speed", output)

    def test_the_library_is_timed_on_each_shape(self):
        output = self.bench("library")
        for shape in "Hot reuse", "All distinct", "Deep", "Python and kernel":
            self.assertEqual(output.count(f"| {shape}"), 2)

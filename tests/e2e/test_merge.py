"""--merge and --label: many inputs become one profile, of which each is a run."""
import collections
import shutil

import scenes
import synth
from harness import TESTDATA
from runs import RunsCase
from synth import MS
from viewers import Pprof

WORK = {"main;parse": 3, "main;render": 2}


class Sums(RunsCase):
    def test_any_mix_of_inputs_gives_the_sum_of_their_stacks_and_events(self):
        for name in "steps", "steps.data":
            shutil.copy(TESTDATA / name, self.dir)
        scenes.two_process_scene().write(self.dir / "scene.data")
        inputs = ["steps.data", TESTDATA / "version-1.spool", "scene.data",
                  self.one_run("a", WORK), self.one_run("b", {"main;other": 4}, period=2 * MS)]
        stacks, totals = collections.Counter(), collections.defaultdict(lambda: (0, 0))
        for path in inputs:
            stacks += self.folded(path)
            for event, (samples, weight) in self.totals(path).items():
                totals[event] = (totals[event][0] + samples, totals[event][1] + weight)
        self.spconvert(*inputs, "--merge", "-o", "all.spool")
        self.assertEqual(self.folded(*inputs, "--merge"), stacks)
        self.assertEqual(self.folded("all.spool"), stacks)
        self.assertEqual(self.totals("all.spool"), totals)

    def test_equal_addresses_of_other_code_keep_their_names(self):
        inputs = [self.one_run(name, {name: 1}) for name in ("one", "two")]
        self.assertEqual(self.folded(*inputs, "--merge"), {("app", "one"): MS, ("app", "two"): MS})

    def test_one_binary_is_listed_once_and_two_builds_twice(self):
        inputs = [self.one_run(f"run{i}", {"32": 2}, build_id=build * 20)
                  for i, build in enumerate((b"a", b"a", b"b"))]
        merged = self.whole_report(*inputs, "--merge")["merged"]
        self.assertEqual([(binary["build_id"][:2], binary["samples"])
                          for binary in merged["binaries"]], [("61", 4), ("62", 2)])
        self.assertEqual(merged["outputs"], ["merged.pftrace"])

    def test_every_format_is_the_same_for_any_jobs_and_from_the_saved_merge(self):
        inputs = [self.one_run(f"run{i}", WORK, host=f"host{i}") for i in range(6)]
        names = [f"out{suffix}" for suffix in (".pftrace", ".json", ".pb", ".folded", ".html",
                                               ".svg", ".txt", ".md", ".stackpulse")]

        def outputs(*arguments):
            self.spconvert(*arguments, *(f"-o{name}" for name in names))
            return [self.read(name) for name in names]

        expected = outputs(*inputs, "--merge", "-j1", "-o", "all.spool")
        self.assertEqual(outputs(*inputs, "--merge", "-j4"), expected)
        self.assertEqual(outputs("all.spool"), expected)

    def test_a_filter_may_select_nothing_of_one_run(self):
        inputs = [self.one_run("a", WORK), self.one_run("b", {"idle": 1}, thread="other")]
        self.assertEqual(self.folded(*inputs, "--merge", "--comm", "other"),
                         {("other", "idle"): MS})

    def test_a_bad_input_fails_by_name_and_nothing_is_written(self):
        good = self.one_run("a", WORK)
        (self.dir / "bad.data").write_text("no recording")
        before = self.files()
        report = self.whole_report(good, "bad.data", good, "--merge", "-o", "all.spool", status=1)
        self.assertRegex(self.result.err, "bad.data: .*\n.*nothing was written")
        self.assertEqual(self.files(), before | {"report.json"})
        self.assertEqual([one["status"] for one in report["inputs"]], ["ok", "failed", "ok"])
        self.assertEqual(report["merged"]["status"], "failed")

    def test_one_fault_of_many_inputs_is_one_warning(self):
        recording = synth.Recording(synth.Event(fields=synth.USUAL & ~synth.TIME))
        recording.sample(10, 0, [synth.USER, 0x10])
        recording.write(self.dir / "untimed.data")
        error = self.spconvert(*["untimed.data"] * 20, "--merge").err
        self.assertEqual(error.count("[no-timestamps]"), 1)
        self.assertIn("untimed.data (and likewise 19 more)", error)


class Runs(RunsCase):
    def starts(self, *inputs):
        """Each thread's first sample in the merge, in milliseconds."""
        self.result = self.spconvert(*inputs, "--merge", "-o", "all.spool")
        threads, samples = self.walk("all.spool")
        self.assertEqual([thread.pid for thread in threads], [4242] * len(threads))
        return [sample.time // MS for sample in samples[::sum(WORK.values())]]

    def test_runs_of_one_host_keep_their_times(self):
        inputs = [self.one_run(f"at{start}", WORK, start=start) for start in (3000, 1000)]
        self.assertEqual(self.starts(*inputs), [3000, 1000])
        self.assertNotIn("starts at zero", self.result.err)

    def test_runs_of_other_hosts_start_at_zero_which_is_said(self):
        inputs = [self.one_run(host, WORK, start=start, host=host)
                  for host, start in (("a", 3000), ("b", 1000))]
        self.assertEqual(self.starts(*inputs), [0, 0])
        self.assertIn("each run starts at zero", self.result.err)

    def test_the_wall_clock_relates_hosts_also_in_a_second_merge(self):
        epoch = 1_700_000_000_000
        early = self.one_run("a", WORK, start=9000, host="a", wall=epoch)
        late = self.one_run("b", WORK, start=1000, host="b", wall=epoch + 250)
        self.assertEqual(self.starts(late, early), [9250, 9000])
        (self.dir / "all.spool").rename(self.dir / "two.spool")
        first = self.one_run("c", WORK, start=500, host="c", wall=epoch - 100)
        self.assertEqual(self.starts("two.spool", first), [850, 600, 500])

    def test_a_merged_spool_keeps_its_runs_and_their_labels(self):
        for shard in "12":
            self.spconvert(self.one_run(shard, WORK), "-o", f"{shard}.spool",
                           "--label", f"shard={shard}", "--label", "commit=4f2a")
        self.spconvert("1.spool", "2.spool", "--merge", "-o", "all.spool", "--label", "job=7")
        self.assertEqual(self.report("all.spool")["labels"], {"commit": "4f2a", "job": "7"})
        merged = self.whole_report("all.spool", "1.spool", "--merge", "--info")["merged"]
        self.assertEqual(merged["labels"], {"commit": "4f2a"})
        self.assertEqual([(run["name"], run["labels"]["shard"], run["labels"].get("job"))
                          for run in merged["runs"]],
                         [("1.spool", "1", "7"), ("2.spool", "2", "7"), ("1.spool #2", "1", None)])

    def test_viewers_and_reports_show_the_labels_of_each_run(self):
        for shard in "12":
            self.spconvert(self.one_run(shard, WORK), "-o", f"{shard}.spool",
                           "--label", f"shard={shard}", "--label", "commit=4f2a")
        self.spconvert("1.spool", "2.spool", "--merge", "-o", "a.txt", "-o", "a.json",
                       "-o", "a.pftrace")
        self.assertIn(b"Runs: 1.spool (shard=1), 2.spool (shard=2)\n", self.read("a.txt"))
        self.assertIn(b'"label":"2.spool","format":"string","value":"shard=2"', self.read("a.json"))
        self.assertRegex(self.read("a.pftrace"), rb"(?s)Label 2\.spool.{2,4}shard=2")

    def test_a_later_label_replaces_an_earlier_one(self):
        self.spconvert(self.one_run("a", WORK), "-o", "a.spool", "--label=k=1", "--label=j=x=y")
        self.assertEqual(self.report("a.spool", "--label=k=2")["labels"], {"k": "2", "j": "x=y"})


class PprofLabels(RunsCase):
    def test_samples_have_their_run_and_its_labels(self):
        for shard in "12":
            self.spconvert(self.one_run(shard, {"main": int(shard)}), "-o", f"{shard}.spool",
                           "--label", f"shard={shard}")
        self.spconvert("1.spool", "2.spool", "--merge", "-o", "all.pb", "--label", "pid=mine")
        profile = Pprof(self, "all.pb")
        self.assertEqual([(sample.weight, *map(sample.labels.get, ("run", "shard", "pid_label")))
                          for sample in profile.of("samples/count")],
                         [(1, "1.spool", "1", "mine"), (2, "2.spool", "2", "mine")])
        self.assertIn("pid=mine", profile.header)

    def test_the_cgroup_is_a_label_and_losses_without_a_time_are_a_comment(self):
        recording = synth.Recording(synth.Event(fields=synth.USUAL | synth.CGROUP))
        recording.cgroup(5, "/web/one")
        recording.sample(10, 1000 * MS, [synth.USER, 0x10], cgroup=5)
        recording.add_side_band(13, recording.pack("Q", 12), 0, 0)
        recording.write(self.dir / "perf.data")
        self.spconvert("-o", "out.pb")
        profile = Pprof(self, "out.pb")
        self.assertEqual(profile.of("samples/count")[0].labels["cgroup"], "/web/one")
        self.assertIn("perf lost 12 records", profile.header)

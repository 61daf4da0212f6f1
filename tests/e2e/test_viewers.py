"""Real recordings, judged by the real readers against perf's own numbers."""
import re

from harness import Case, holds
from viewers import Firefox, FirefoxLoader, Perfetto, Pprof, hottest, weigh, weight_under

MS = 1000000
CLOCK = ("-e", "cpu-clock/freq=999/")
SCHEDULING = (*CLOCK, "-e", "sched:sched_switch", "--switch-events")
DWARF = ("--call-graph", "dwarf,4096", "-m", "2M")


class Recorded(Case):
    def convert(self, name, *arguments):
        self.spconvert("perf.data", "-o", name, *arguments)
        return self.dir / name

    def totals(self):
        """perf's totals by our names."""
        return {re.sub(r"/.*|:[ukhpHG]+$", "", name): totals
                for name, totals in self.perf_totals("perf.data").items()}


class Ladder(Recorded):
    """Three events, one of them with varying periods, and two threads."""

    def setUp(self):
        super().setUp()
        self.ladder = self.compile("ladder.c")
        self.record(*DWARF, "--sample-cpu", self.ladder,
                    events=(*SCHEDULING, "-e", "page-faults/freq=997/"))

    def test_perfetto_has_perfs_totals_and_named_stacks(self):
        trace = Perfetto(self, self.convert("x.pftrace"))
        totals = trace.totals()
        del totals["off-cpu"]
        self.assertEqual(totals, self.totals())
        self.assertEqual({(s.event, s.source, s.unit) for s in trace.samples}, {
            ("cpu-clock", "linux.perf", "ns"), ("page-faults", "page-faults", "count"),
            ("sched:sched_switch", "sched:sched_switch", "count"), ("off-cpu", "off-cpu", "ns")})
        stack = weigh(trace.of("cpu-clock")).most_common(1)[0][0]
        self.assertTrue(holds(stack, "main", "outer", "middle", "leaf", "mix"), stack)
        self.assertLessEqual({("ladder", "ladder"), ("napper", "ladder")},
                             {(thread.name, thread.process_name) for thread in trace.threads})
        frame = next(frame for frame in trace.frames if frame.name == "mix")
        self.assertEqual((frame.mapping, frame.kind), (str(self.ladder), "native"))
        self.assertIn(frame.build_id, self.run_program("perf", "buildid-list").out)
        self.assertTrue(frame.file.endswith("ladder.c") and 20 <= frame.line <= 25, frame)

    def test_perfetto_has_perfs_timestamps_and_tracepoint_fields(self):
        trace = Perfetto(self, self.convert("x.pftrace.gz"))
        script = self.run_program("perf", "script", "-G", "--ns", "-F", "tid,cpu,time").out
        lines = re.findall(r"(\d+) \[(\d+)\] +(\d+)\.(\d+):", script)
        self.assertEqual(
            sorted((s.tid, s.cpu, s.time) for s in trace.samples if s.event != "off-cpu"),
            sorted((int(tid), int(cpu), int(whole + part)) for tid, cpu, whole, part in lines))
        self.assertEqual([hit for hit in trace.slices if hit.name == "sched:sched_switch"], [])
        trace = Perfetto(self, self.convert("x.pftrace", "--no-off-cpu"))
        hits = [hit for hit in trace.slices if hit.name == "sched:sched_switch"]
        self.assertEqual(len(hits), self.totals()["sched:sched_switch"][0])
        self.assertEqual({(hit.arguments["prev_prio"] > 0, hit.duration) for hit in hits},
                         {(True, 0)})
        naps = [hit for hit in hits if "nap" in hit.stack and hit.arguments["prev_state"] == 1]
        self.assertEqual([hit.arguments["prev_comm"] for hit in naps], ["napper"] * 3)

    def test_legacy_perfetto_has_samples_of_the_main_event_and_instants_of_the_others(self):
        def essence(samples):
            return sorted((s.time, s.event, s.weight, s.tid, s.stack) for s in samples)

        legacy = Perfetto(self, self.convert("old.pftrace", "--perfetto-legacy"))
        trace = Perfetto(self, self.convert("new.pftrace"))
        self.assertEqual(essence(legacy.samples), essence(trace.of("cpu-clock")))
        self.assertEqual(sorted((s.time, s.name, s.arguments["weight"], s.tid,
                                 s.arguments["stack"].split(" < ")[0])
                                for s in legacy.slices if s.name == "page-faults"),
                         sorted((*facts, stack[-1])
                                for *facts, stack in essence(trace.of("page-faults"))))

    def test_pprof_has_perfs_totals_and_the_hottest_function(self):
        profile, expected = Pprof(self, self.convert("x.pb.gz")), self.totals()
        self.assertEqual(list(profile.totals().items())[:-1], list(zip(
            ["samples/count", "cpu/nanoseconds", "sched:sched_switch_samples/count",
             "sched:sched_switch/count", "page-faults_samples/count", "page-faults/count"],
            [*expected["cpu-clock"], *expected["sched:sched_switch"], *expected["page-faults"]])))
        self.assertEqual((profile.default_type, profile.types[-1]),
                         ("cpu/nanoseconds", "off-cpu/nanoseconds"))
        self.assertEqual(profile.hottest(), "mix")
        self.assertEqual(hottest(profile.of("page-faults/count")), "middle")
        labels = next(s.labels for s in profile.of("off-cpu/nanoseconds") if "nap" in s.stack)
        self.assertEqual((labels["comm"], labels["thread"]), ("ladder", "napper"))
        self.assertNotEqual(labels["pid"], labels["tid"])

    def test_pprof_describes_the_code(self):
        profile = Pprof(self, self.convert("x.pb.gz"))
        first = profile.mappings[0]
        self.assertEqual((first.file, first.flags), (str(self.ladder), "[FN][FL][LN][IN]"))
        self.assertIn(f"{first.build_id} {first.file}",
                      self.run_program("perf", "buildid-list").out)
        leaf, mix = next(lines for lines in profile.locations.values() if lines[-1].name == "mix")
        self.assertEqual((leaf.name, leaf.line, leaf.start_line, mix.start_line),
                         ("leaf", 32, 28, 20))
        self.assertTrue(mix.file.endswith("ladder.c"))

    def test_pprof_can_name_what_we_did_not(self):
        path = self.convert("x.pb.gz", "--symbols", "none")
        self.assertEqual({mapping.flags for mapping in Pprof(self, path).mappings}, {""})
        self.assertIn(Pprof(self, path).hottest(), ("leaf", "mix"))

    def test_firefox_has_perfs_totals_and_the_hottest_function(self):
        loader = FirefoxLoader(self, self.convert("x.json.gz", "--no-off-cpu"))
        expected = self.totals()
        for suffix, total in [("", expected["cpu-clock"][0]),
                              (" (page-faults)", expected["page-faults"][1])]:
            tracks = [loader.functions(thread) for thread in loader.threads
                      if thread["name"] in ("ladder" + suffix, "napper" + suffix)]
            self.assertEqual(sum(own for track in tracks for own, _ in track.values()), total)
        main = next(thread for thread in loader.threads if thread["name"] == "ladder")
        functions = loader.functions(main)
        self.assertAlmostEqual(main["cpuMs"], sum(own for own, _ in functions.values()), delta=3)
        self.assertEqual(max(functions, key=functions.get), "mix")
        markers = [marker for thread in loader.threads for marker in loader.markers(thread)]
        self.assertEqual(len(markers), expected["sched:sched_switch"][0])
        self.assertTrue(all(marker["hasStack"] for marker in markers))

    def test_firefox_describes_the_recording_and_the_code(self):
        profile = Firefox(self, self.convert("x.json.gz"))
        # Newer versions of perf do not store the command that they ran.
        has_command = str(self.ladder) in self.run_program("perf", "report", "--header-only").out
        self.assertEqual((profile.meta["product"], profile.meta["interval"]),
                         (str(self.ladder) if has_command else "ladder", 1.001001))
        self.assertEqual(profile.tracks[profile.meta["initialSelectedThreads"][0]]["name"],
                         "ladder")
        self.assertEqual([track["name"] for track in profile.tracks if track["isMainThread"]],
                         ["ladder"])
        library = next(lib for lib in profile.json["libs"] if lib["name"] == "ladder")
        self.assertIn(library["codeId"], self.run_program("perf", "buildid-list").out)
        raw = bytes.fromhex(library["codeId"])
        self.assertEqual(library["breakpadId"],
                         (raw[3::-1] + raw[5:3:-1] + raw[7:5:-1] + raw[8:16]).hex().upper() + "0")
        frame = next(frame for frame in profile.frames if profile.name_of(frame) == "mix")
        symbol = profile.rows(profile.json["shared"]["nativeSymbols"])[frame["nativeSymbol"]]
        self.assertEqual((frame["inlineDepth"], profile.strings[symbol["name"]]), (1, "leaf"))
        self.assertIn(f"{symbol['address']:016x} T leaf", self.run_program("nm", self.ladder).out)
        self.assertLess(frame["address"] - symbol["address"], symbol["functionSize"])


class Sleeper(Recorded):
    """A busy machine oversleeps, so the measure is what the program's own clock says."""

    def sleep(self, *options):
        sleeper = self.compile("sleeper.c")
        self.record(*DWARF, *options, "sh", "-c", f"exec {sleeper} >slept", events=SCHEDULING)
        self.slept = int((self.dir / "slept").read_text())
        self.assertGreaterEqual(self.slept, 600 * MS)

    def assert_slept(self, nanoseconds):
        self.assertAlmostEqual(nanoseconds, self.slept, delta=0.03 * self.slept)

    def test_perfetto_with_cpus_has_thread_states(self):
        self.sleep("--sample-cpu")
        trace = Perfetto(self, self.convert("x.pftrace"))
        self.assert_slept(weight_under(trace.of("off-cpu"), "doze"))
        naps = [s for s in trace.of("off-cpu") if "doze" in s.stack and s.stack[-1] == "[blocked]"]
        timeline = trace.timeline(naps[0].tid)
        self.assertEqual(len(naps), 6)
        self.assertLessEqual({(nap.time, nap.weight, "S") for nap in naps}, set(timeline))
        self.assertEqual(timeline[-1][2], "X")
        for sample in trace.of("cpu-clock"):
            if "toil" in sample.stack:
                self.assertIn(sample.cpu, [run.cpu for run in trace.runs
                                           if 0 <= sample.time - run.time <= run.duration])

    def test_perfetto_without_cpus_has_slices_and_invents_no_cpu(self):
        self.sleep()
        if "CPU" in self.run_program("perf", "evlist", "-v").out.splitlines()[0]:
            self.skipTest("this perf records CPU numbers unasked")
        trace = Perfetto(self, self.convert("x.pftrace"))
        self.assert_slept(weight_under(trace.of("off-cpu"), "doze"))
        self.assert_slept(sum(wait.duration for wait in trace.slices if "doze" in wait.stack))
        self.assertEqual((trace.runs, trace.states), ([], []))

    def test_pprof(self):
        self.sleep()
        profile = Pprof(self, self.convert("x.pb.gz"))
        self.assert_slept(weight_under(profile.of("off-cpu/nanoseconds"), "doze"))

    def test_firefox(self):
        self.sleep()
        path = self.convert("x.json.gz")
        interval = Firefox(self, path).meta["interval"] * MS
        loader = FirefoxLoader(self, path)
        self.assert_slept(loader.functions(loader.threads[0])["doze"][1] * interval)

    def test_folded(self):
        self.sleep()
        stacks = self.folded("--event", "off-cpu")
        self.assert_slept(sum(weight for stack, weight in stacks.items() if "doze" in stack))

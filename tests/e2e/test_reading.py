"""What a reader of the Firefox Profiler and Perfetto sees: ranges, graphs, notes and thinning."""
import collections
import random

from harness import Case
from scenes import DISK, SLEEP, T0, WORK, run, scheduled, two_process_scene
from spool_format import TIMELINE, assemble, chunks, records
from synth import MS, USER, Event, Recording
from viewers import Firefox, Perfetto, weigh

US = 1000


class Reading(Case):
    def convert(self, recording, name, *options):
        recording.write(self.dir / "perf.data")
        self.spconvert("-o", name, *options)

    def firefox(self, recording, *options):
        self.convert(recording, "x.json", *options)
        return Firefox(self, "x.json")

    def perfetto(self, recording, *options):
        self.convert(recording, "x.pftrace", *options)
        return Perfetto(self, "x.pftrace")


def painted(track):
    """The area of each category in the viewer's graph, in milliseconds at full height."""
    areas = collections.Counter()
    for before, after in zip(track["samples"], track["samples"][1:]):
        length = after.time - before.time
        area = length if after.cpu is None else min(after.cpu / US, length)
        areas[before.category] += area / 2
        areas[after.category] += area / 2
    return areas


def choppy(sample_every, rounds=2000):
    """A thread that runs for 25 of every 100 microseconds, with a sample in some of its runs."""
    recording = scheduled()
    for number in range(rounds):
        start = T0 + number * 100 * US
        recording.switch(10, start, out=False)
        if number % sample_every == 0:
            recording.sample(10, start + 10 * US, WORK)
        recording.switch(10, start + 25 * US, out=True)
    return recording


def selected(profile):
    return sorted(profile.tracks[index]["tid"] for index in profile.meta["initialSelectedThreads"])


class FirefoxWaits(Reading):
    def assert_ranges(self, track, runs, length, counts_runs=True):
        generator = random.Random(1)
        for _ in range(300):
            size = generator.choice([length / 100, length / 30])
            start = generator.uniform(0, length - size)
            inside = [s for s in track["samples"] if start <= s.time < start + size]
            running = sum(max(0, min(b, start + size) - max(a, start)) for a, b in runs)
            found = weigh(inside, lambda sample: sample.category == "Off-CPU")
            self.assertAlmostEqual(found[True], size - running, delta=max(size / 10, 2))
            self.assertAlmostEqual(found[False], running * counts_runs, delta=max(size / 10, 2))

    def test_time_that_was_sampled_in_a_gap_counts_once_under_max_samples(self):
        recording = choppy(sample_every=20, rounds=4000)
        for options in [], ["--max-samples", "100"], ["--max-samples", "1000000"]:
            samples = self.firefox(recording, *options).tracks[0]["samples"]
            self.assertAlmostEqual(sum(sample.weight for sample in samples), 400, delta=2)

    def test_any_range_holds_its_running_and_waiting_time(self):
        for scale in 1, 20:
            runs = [(start * scale, start * scale + 30) for start in (0, 230, 460, 500, 970)]
            recording = scheduled()
            for start, end in runs:
                run(recording, 10, start, end)
            self.assert_ranges(self.firefox(recording).tracks[0], runs, runs[-1][1])
            self.assert_ranges(self.firefox(recording, "--event", "off-cpu").tracks[0], runs,
                               runs[-1][1], counts_runs=False)

    def test_a_sample_just_inside_a_wait_does_not_push_it_aside(self):
        recording = scheduled()
        run(recording, 10, 0, 1)
        recording.sample(10, T0 + 200 * MS - 2 * US, WORK)
        run(recording, 10, 200, 201)
        waits = [s.time for s in self.firefox(recording).tracks[0]["samples"]
                 if s.category == "Off-CPU"]
        self.assertAlmostEqual(sum(time < 100 for time in waits), 99, delta=1)

    def test_an_hour_of_sleep_takes_about_a_thousand_rows(self):
        recording = scheduled()
        for start in 0, 3600000:
            for tid in range(10, 14):
                run(recording, tid, start, start + 1, cpu=tid)
        for track in self.firefox(recording).tracks:
            self.assertLess(len(track["samples"]), 1010)
            self.assertEqual(sum(sample.weight for sample in track["samples"]), 3600001)

    def test_the_graph_shows_the_cpu_use_between_short_waits(self):
        areas = painted(self.firefox(choppy(sample_every=40)).tracks[0])
        self.assertAlmostEqual(areas["User"], 50, delta=1)
        self.assertLess(areas["Off-CPU"], 1)

    def test_time_that_samples_and_waits_both_hold_counts_once(self):
        track, = self.firefox(choppy(sample_every=27)).tracks
        totals = weigh(track["samples"], lambda sample: sample.category)
        self.assertEqual(totals["User"], 75)
        self.assertAlmostEqual(sum(totals.values()), 200, delta=2)

    def test_running_time_is_not_painted_as_waiting(self):
        recording = scheduled()
        for start in 0, 400, 800:
            run(recording, 10, start, start + 100)
        for scene, waiting, running in (recording, 600, 100), (choppy(40), 150, 50):
            areas = painted(self.firefox(scene, "--event", "off-cpu").tracks[0])
            self.assertAlmostEqual(areas["Off-CPU"], waiting, delta=2)
            self.assertAlmostEqual(areas[None], running, delta=2)


class FirefoxOpening(Reading):
    def test_all_busy_processes_are_selected_and_told_apart(self):
        recording = Recording()
        for pid in range(100, 140):
            recording.comm(pid, "cc" if pid < 139 else "make")
            for step in range(200 if pid < 130 else 1):
                recording.sample(pid, T0 + step * MS, WORK)
        profile = self.firefox(recording)
        self.assertEqual(selected(profile), list(range(100, 130)))
        self.assertEqual([track["name"] for track in profile.tracks[-2:]], ["cc 138", "make"])

    def test_tracks_are_selected_together_only_where_rows_count_as_weights(self):
        recording = scheduled()
        for tid in 10, 11:
            run(recording, tid, 0, 3000, cpu=tid)
            run(recording, tid, 6000, 6010, cpu=tid)
        profile = self.firefox(recording)
        self.assertEqual(selected(profile), [10, 11])
        self.assertEqual({s.weight for track in profile.tracks for s in track["samples"]}, {1})

        recording = choppy(sample_every=40)
        run(recording, 11, 0, 20, cpu=1)
        profile = self.firefox(recording)
        self.assertEqual(selected(profile), [10])
        self.assertIn("one at a time", profile.facts["perf"]["Tracks"])


class FirefoxFunctions(Reading):
    def test_a_function_that_moves_keeps_what_the_compare_view_matches_by(self):
        keys = []
        for blank_lines in 0, 9:
            source = self.dir / "moved.c"
            source.write_text("\n" * blank_lines + "int main(void) { return 0; }\n")
            program = self.compile(source, "-g", "-no-pie")
            symbols = self.run_program("nm", program).out.split()
            recording = Recording()
            recording.mmap(10, 0x400000, 0x2000, str(program))
            recording.sample(10, T0, [USER, int(symbols[symbols.index("main") - 2], 16)])
            profile = self.firefox(recording)
            function, = profile.functions
            self.assertEqual(profile.frames[0]["line"], blank_lines + 1)
            keys.append((profile.strings[function["name"]], function["lineNumber"]))
        self.assertEqual(keys, [("main", None)] * 2)

    def test_javascript_has_its_script_and_its_tier_as_category(self):
        names = ["JS:~fib /app/a.js:3:13", "JS:*fib /app/a.js:3:13", "JS:^fib /app/a.js:9:1",
                 "Builtin:ArrayPush"]
        recording = Recording()
        recording.mmap(10, 0x1000, 0x1000, "//anon")
        (self.dir / "perf-10.map").write_text(
            "".join(f"{0x1000 + 16 * i:x} 10 {name}\n" for i, name in enumerate(names)))
        for i in range(len(names)):
            recording.sample(10, T0 + i * MS, [USER, 0x1001 + 16 * i])
        profile = self.firefox(recording, "--jit-dir", ".")
        self.assertEqual([(*s.stack, s.category) for s in profile.tracks[0]["samples"]],
                         [("fib", "JavaScript (interpreted)"), ("fib", "JavaScript (optimized)"),
                          ("fib", "JavaScript (baseline)"), ("Builtin:ArrayPush", "JIT")])
        self.assertEqual([(f["isJS"], f["lineNumber"]) for f in profile.functions],
                         [(True, 3), (True, 9), (False, None)])
        script, = profile.json["shared"]["sources"]["filename"]
        self.assertEqual(profile.strings[script], "/app/a.js")


class Facts(Reading):
    def lossy(self):
        recording = Recording()
        recording.features[3] = recording.string("builder")
        recording.sample(10, T0, WORK)
        recording.lost(T0 + MS, 5)
        recording.sample(10, T0 + 9 * MS, WORK)
        recording.add_side_band(13, recording.pack("Q", 12), 0, 0)
        return recording

    def test_firefox_has_the_host_labels_warnings_and_untimed_losses(self):
        profile = self.firefox(self.lossy(), "--label", "commit=4f2a")
        self.assertEqual(profile.facts["perf"], {
            "Main event": "cpu-clock", "Host": "builder", "Truncated stacks": "0 of 2",
            "Lost records": "12, of which 7 at unknown times"})
        self.assertEqual(profile.facts["Labels"], {"commit": "4f2a"})
        self.assertIn("12 records were lost", profile.facts["Warnings"]["lost-records"])
        self.assertEqual([(m.name, m.end, m.data["records"]) for m in profile.tracks[0]["markers"]],
                         [("Records lost at unknown times", 9, 7), ("Lost records", 1, 5)])

    def test_perfetto_has_them_too_and_a_note_for_older_viewers(self):
        trace = self.perfetto(self.lossy(), "--label", "commit=4f2a")
        facts = dict(trace.attributes)
        self.assertEqual((facts["Host"], facts["Label commit"]), ("builder", "4f2a"))
        self.assertTrue(any(name.endswith("lost-records") for name in facts), facts)
        self.assertEqual({(s.name, s.duration, s.arguments["records"]) for s in trace.slices},
                         {("Records lost at unknown times", 9 * MS, 7), ("Lost records", MS, 5)})
        self.assertRegex(trace.note.name, "nanoseconds.*Select all perf samples.*--perfetto-legacy")


class PerfettoThreads(Reading):
    def test_a_main_thread_is_a_zombie_only_until_its_process_ends(self):
        recording = scheduled()
        recording.comm(10, "app")
        run(recording, 10, 0, 5, None)
        recording.exit(10, T0 + 5 * MS)
        run(recording, (10, 11), 0, 9, None, cpu=1)
        recording.exit((10, 11), T0 + 9 * MS, cpu=1)
        run(recording, 20, 10, 20)
        trace = self.perfetto(recording)
        self.assertEqual([(start - T0, state) for start, _, state in trace.timeline(10)],
                         [(0, "Running"), (5 * MS, "Z"), (9 * MS, "X")])
        self.assertEqual([t.process_name for t in trace.threads if t.pid == 10], ["app", "app"])

    def test_states_carry_over_from_one_chunk_to_the_next(self):
        recording, rounds = scheduled(), 12000
        run(recording, 20, 0, 1, cpu=1)
        for number in range(rounds):
            recording.switch(10, T0 + number * US, out=False)
            recording.switch(10, T0 + number * US + 300, out=True)
        run(recording, 20, 12, 13, cpu=1)
        trace = self.perfetto(recording, "-j", "3")
        self.assertEqual(collections.Counter(state[1:] for state in trace.timeline(10)[:-3]),
                         {(300, "Running"): rounds - 1, (700, "S"): rounds - 1})
        self.assertEqual(trace.timeline(20)[1], (T0 + MS, 11 * MS, "S"))

    def test_a_legacy_trace_draws_scheduling_as_slices(self):
        trace = self.perfetto(two_process_scene(), "--perfetto-legacy")
        self.assertEqual((trace.states, list(trace.totals())), ([], ["cpu-clock"]))
        self.assertEqual([(s.name, s.time - T0, s.duration) for s in sorted(trace.slices)
                          if s.track == "CPU 0"], [("app", 0, 10 * MS), ("app", 30 * MS, 10 * MS)])
        wait, = [s for s in trace.slices if s.tid == 10 and s.duration]
        self.assertEqual((wait.duration, wait.arguments),
                         (20 * MS, {"stack": "[blocked] < 0xb < 0x1"}))

    def test_stacks_of_any_depth_share_their_callers(self):
        recording, expected = Recording(), []
        for number, depth in enumerate([3, 7000, 7001, 2, 6999, 3]):
            chain = list(range(depth, 0, -1))
            recording.sample(10, T0 + number * MS, [USER, *chain])
            expected.append(tuple(hex(address) for address in reversed(chain)))
        stacks = [sample.stack for sample in sorted(self.perfetto(recording).samples)]
        self.assertTrue([stack[-len(known):] for stack, known in zip(stacks, expected)] == expected)


def stitch_every_other_sample(chunk):
    """Sets the flag in a chunk of samples, whose sixth field is one byte of other bits."""
    edited = b""
    for number, (kind, fields) in enumerate(records(chunk)):
        for _ in range(5):
            fields.u()
        data, at = fields.data, fields.at
        if number % 2:
            data = data[:at] + bytes([data[at] | 0x80, 0x10]) + data[at + 1:]
        edited += bytes([kind, len(data)]) + data
    return edited


class Stitched(Reading):
    def test_they_are_told_apart_under_the_same_functions(self):
        recording = Recording()
        for number in range(4):
            recording.sample(10, T0 + number * MS, WORK)
        self.convert(recording, "x.spool")
        spool = self.dir / "x.spool"
        spool.write_bytes(assemble([
            (chunk.kind, stitch_every_other_sample(chunk) if chunk.kind == TIMELINE
             else chunk.records) for chunk in chunks(spool.read_bytes())]))
        self.spconvert(spool, "-o", "x.json", "-o", "x.pftrace")
        profile, trace = Firefox(self, "x.json"), Perfetto(self, "x.pftrace")
        self.assertEqual([(s.stack, s.is_stitched) for s in profile.tracks[0]["samples"]],
                         [(("0x1", "0xa"), False), (("0x1", "0xa"), True)] * 2)
        self.assertEqual(len(profile.functions), 2)
        self.assertEqual(weigh(trace.samples), {("0x1", "0xa"): 4 * MS})
        self.assertEqual(trace.stitched,
                         [(T0 + time * MS, "cpu-clock, stitched only", MS) for time in (1, 3)])


class Merged(Reading):
    def test_runs_with_the_same_ids_and_cpus_stay_apart(self):
        for name in "a", "b":
            two_process_scene().write(self.dir / name)
        self.spconvert("--merge", "a", "b", "-o", "x.pftrace", "-o", "x.json")
        trace = Perfetto(self, "x.pftrace")
        names = {thread.utid: (thread.process_name, thread.tid) for thread in trace.threads}
        self.assertEqual(weigh(trace.of("page-faults"), lambda sample: names[sample.utid]),
                         {("other in a", 20): 7, ("other in b", 10000020): 7})
        self.assertEqual([wait.duration for wait in trace.slices
                          if wait.name == "[blocked]" and wait.tid % 100 == 10], [20 * MS] * 2)
        profile = Firefox(self, "x.json")
        self.assertEqual([track["name"] for track in profile.tracks if track["tid"] == 11],
                         ["io 11 in a", "io 11 in b"])
        self.assertRegex(profile.facts["perf"]["Merged runs"], "^2")


class Thinning(Reading):
    def test_totals_stay_exact_and_a_loop_keeps_its_shares(self):
        recording, totals = Recording(Event("page-faults", config=2, rate=1)), collections.Counter()
        for number in range(30000):
            thread, period = (10, 10 + number % 3), 1 + number % 7
            chain = [USER, 0x1000 + number, 0xa if number // 3 % 10 == 0 else 0xb]
            recording.sample(thread, T0 + number * US, chain, period=period)
            totals[thread[1]] += period
        recording.sample((10, 99), T0, WORK, period=1)
        totals[99] = 1
        profile = self.firefox(recording, "--max-samples", "3000")
        samples = [sample for track in profile.tracks for sample in track["samples"]]
        self.assertEqual({track["tid"]: sum(s.weight for s in track["samples"])
                          for track in profile.tracks}, totals)
        self.assertAlmostEqual(len(samples), 3000, delta=60)
        self.assertLess(len(profile.stacks), 3020)
        share = weigh(samples, lambda sample: sample.stack[0])["0xa"] / sum(totals.values())
        self.assertAlmostEqual(share, 0.1, delta=0.02)
        trace = self.perfetto(recording, "--max-samples", "3000")
        self.assertEqual(weigh(trace.samples, lambda sample: sample.tid), totals)
        self.assertIn("--max-samples", dict(trace.attributes)["Thinned"])

    def test_short_waits_merge_and_long_ones_stay(self):
        recording = choppy(sample_every=40)
        run(recording, 10, 200, 201, DISK)
        run(recording, 10, 300, 301, SLEEP)
        trace = self.perfetto(recording, "--max-samples", "200")
        whole = self.totals("perf.data")
        self.assertLess(len(trace.samples) + len(trace.states) + len(trace.slices), 220)
        self.assertEqual({event: total[1] for event, total in trace.totals().items()},
                         {event: total[1] for event, total in whole.items()})
        self.assertIn((T0 + 201 * MS, 99 * MS), [s[:2] for s in trace.states + trace.slices])
        track, = self.firefox(recording, "--max-samples", "200").tracks
        self.assertLess(len(track["samples"]), 300)
        self.assertEqual(round(weigh(track["samples"], lambda s: s.category)["Off-CPU"], 3), 249)

    def test_a_short_timeline_is_left_as_it_is(self):
        self.convert(two_process_scene(), "whole.pftrace")
        self.convert(two_process_scene(), "thin.pftrace", "--max-samples", "1000")
        self.assertEqual(*((self.dir / name).read_bytes()
                           for name in ("whole.pftrace", "thin.pftrace")))

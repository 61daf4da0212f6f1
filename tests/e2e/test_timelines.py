"""Events, time and threads in each viewer, on recordings whose every moment is known."""
import random
import struct
import time

from harness import Case
from scenes import DISK, IDLE, SLEEP, T0, WORK, run, scheduled, two_process_scene
from synth import (CPU, HARDWARE, MS, READ, READ_GROUP, READ_ID, USER, USUAL, Event, Recording,
                   sched_switch, sched_waking, tracepoint)
from viewers import Firefox, FirefoxLoader, Perfetto, Pprof, weigh


class Converted(Case):
    def convert(self, recording, *options):
        recording.write(self.dir / "perf.data")
        self.spconvert("-o", "x.pftrace", "-o", "x.json.gz", "-o", "x.pb.gz", *options)

    def perfetto(self):
        return Perfetto(self, "x.pftrace")

    def firefox(self):
        return Firefox(self, "x.json.gz")

    def pprof(self):
        return Pprof(self, "x.pb.gz")


def changes(trace, tid):
    """A thread's states as (milliseconds from T0, state)."""
    return [(round((start - T0) / MS), state) for start, _, state in trace.timeline(tid)]


def waits(trace):
    return [(wait.tid, (wait.time - T0) / MS, wait.duration / MS, wait.name)
            for wait in trace.slices if wait.name.startswith("[")]


def weights(track):
    return {key: round(weight, 3) for key, weight in
            weigh(track["samples"], lambda sample: "".join(sample.stack[-1:])).items() if key}


class Scheduling(Converted):
    def test_perfetto_states_and_cpu_tracks(self):
        self.convert(two_process_scene())
        trace = self.perfetto()
        self.assertEqual(changes(trace, 10),
                         [(0, "Running"), (10, "S"), (28, "R"), (30, "Running"), (40, "X")])
        self.assertEqual(changes(trace, 11), [(0, "Running"), (5, "D"), (20, "Running"), (25, "R"),
                                              (35, "Running"), (40, "X")])
        self.assertEqual(trace.timeline(20)[:2], [(T0 + 5 * MS, 15 * MS, "Running"),
                                                  (T0 + 20 * MS, 20 * MS, "S")])
        runs = [(r.cpu, (r.time - T0) / MS, r.duration / MS, r.tid) for r in trace.runs]
        self.assertEqual(sorted(runs),
                         [(0, 0, 10, 10), (0, 30, 10, 10), (1, 0, 5, 11), (1, 5, 15, 20),
                          (1, 20, 5, 11), (1, 35, 5, 11)])
        self.assertEqual(waits(trace), [])
        self.assertEqual(weigh(trace.of("off-cpu")), {("0x1", "0xb", "[blocked]"): 40 * MS,
                                                      ("0x1", "0xc", "[blocked]"): 15 * MS,
                                                      ("0x1", "0xa", "[preempted]"): 10 * MS})

    def test_time_that_a_filter_removes_is_not_sleep(self):
        recording = scheduled()
        for start, cpu in (0, 0), (10, 1), (20, 0):
            run(recording, 10, start, start + 5, cpu=cpu)
        self.convert(recording, "--cpu", "0")
        trace = self.perfetto()
        self.assertEqual(changes(trace, 10),
                         [(0, "Running"), (5, None), (20, "Running"), (25, None)])
        self.assertEqual(waits(trace), [(10, 5, 5, "[blocked]")])

    def lossy_scene(self, **options):
        recording = scheduled(**options)
        run(recording, 10, 0, 5)
        run(recording, 10, 10, 15)
        recording.lost(T0 + 45 * MS, 99)
        run(recording, 10, 50, 55)
        recording.throttle(10, T0 + 52 * MS)
        recording.throttle(10, T0 + 54 * MS, begins=False)
        run(recording, 10, 60, 65, None)
        recording.exit(10, T0 + 65 * MS)
        return recording

    def test_a_loss_is_marked_and_is_not_sleep(self):
        self.convert(self.lossy_scene())
        trace = self.perfetto()
        self.assertEqual(changes(trace, 10),
                         [(0, "Running"), (5, "S"), (10, "Running"), (15, None),
                          (50, "Running"), (55, "S"), (60, "Running"), (65, "X")])
        self.assertEqual([(s.name, (s.time - T0) / MS, s.duration / MS, s.arguments)
                          for s in trace.slices if s.tid is None],
                         [("Lost records", 15, 30, {"records": 99, "cpu": 0}),
                          ("Throttled", 52, 2, {"event": "cpu-clock", "cpu": 0})])
        self.assertEqual(self.pprof().totals()["off-cpu/nanoseconds"], 10 * MS)
        track, = self.firefox().tracks
        self.assertEqual(weights(track), {"0xa": 20, "[blocked]": 10})
        self.assertEqual([(m.name, m.start, m.end) for m in track["markers"] if m.end],
                         [("Lost records", 15, 45), ("Throttled", 52, 54)])
        loader = FirefoxLoader(self, "x.json.gz")
        self.assertLessEqual({"Lost records", "Throttled"},
                             {marker["name"] for marker in loader.markers(loader.threads[0])})

    def test_without_cpu_numbers_waits_are_slices(self):
        self.convert(self.lossy_scene(fields=USUAL & ~CPU))
        trace = self.perfetto()
        self.assertEqual((trace.states, trace.runs), ([], []))
        self.assertEqual(waits(trace), [(10, 5, 5, "[blocked]"), (10, 15, 35, "[unknown]"),
                                        (10, 55, 5, "[blocked]")])

    def test_three_records_of_one_switch_are_one_transition(self):
        recording = scheduled()
        for now, (old, new) in enumerate([(0, 10), (10, 20), (20, 10), (10, 0)]):
            recording.sched_switch(old, T0 + now * MS - 2000, SLEEP if old else IDLE, to=new)
            recording.switch(old, T0 + now * MS - 1000, out=True, other=new)
            recording.switch(new, T0 + now * MS, out=False, other=old)
        self.convert(recording)
        trace = self.perfetto()
        self.assertEqual([r.tid for r in sorted(trace.runs)], [10, 20, 10])
        self.assertEqual(changes(trace, 10)[:4],
                         [(0, "Running"), (1, "S"), (2, "Running"), (3, "S")])

    def test_random_schedules_load_without_error_and_lose_no_time(self):
        """Switches at one instant, empty spans, missing records and migrations."""
        generator, recording, now = random.Random(1), scheduled(), T0
        running = [None, None, None]
        for _ in range(1500):
            now += generator.choice([0, 0, 1, 2, 3, 1000, 50000])
            cpu = generator.randrange(3)
            if running[cpu] and generator.random() < 0.97:
                recording.switch(running[cpu], now, True, generator.random() < 0.3, cpu=cpu)
            running[cpu] = generator.choice([t for t in range(10, 16) if t not in running])
            if generator.random() < 0.97:
                recording.switch(running[cpu], now, out=False, cpu=cpu)
            recording.sample(running[cpu], now, WORK, cpu=cpu)
        self.convert(recording)
        trace = self.perfetto()
        gaps = {(gap.tid, gap.time, gap.weight) for gap in trace.of("off-cpu") if gap.weight > 1}
        shown = {(s.tid, s.time, s.duration) for s in trace.states
                 if s.state in ("S", "R") and s.duration > 0}
        shown |= {(s.tid, s.time, s.duration) for s in trace.slices}
        self.assertEqual(len(shown), len(gaps))
        for (tid, start, length), gap in zip(sorted(shown), sorted(gaps)):
            self.assertTrue((tid, start) == gap[:2] and 0 <= length - gap[2] <= 4, gap)

    def test_firefox_wall_clock_track(self):
        self.convert(two_process_scene())
        profile = self.firefox()
        app = profile.track("app")
        self.assertEqual([s[:3] for s in app["samples"][9:12] + app["samples"][29:32]],
                         [(9.5, 1, 1000), (10.5, 1, 1000), (11, 1, 0),
                          (29, 1, 0), (30.5, 1, 0), (31.5, 1, 1000)])
        self.assertEqual([s.category for s in app["samples"][9:11]], ["User", "Off-CPU"])
        self.assertEqual(weights(profile.track("io")),
                         {"0xa": 15, "[blocked]": 15, "[preempted]": 10})
        self.assertEqual([(t["name"], t["pid"], t["tid"], t["isMainThread"], t["unregisterTime"])
                          for t in profile.tracks if t["tid"]],
                         [("app", "10", 10, True, 40), ("io", "10", 11, False, 40),
                          ("other", "20", 20, True, None),
                          ("other (page-faults)", "20", 20, False, None)])
        loader = FirefoxLoader(self, "x.json.gz")
        other = next(thread for thread in loader.threads if thread["name"] == "other")
        self.assertEqual(loader.functions(other)["0x1"], (0, 35))

    def test_firefox_adds_up_many_short_gaps(self):
        recording = scheduled()
        recording.sample(10, T0, WORK)
        for number in range(3000):
            recording.switch(10, T0 + 1000 + number * 1000, out=True)
            recording.switch(10, T0 + 1333 + number * 1000, out=False)
        self.convert(recording)
        track, = self.firefox().tracks
        self.assertEqual(weights(track), {"0xa": 1, "[blocked]": 0.999})

    def test_firefox_keeps_gaps_apart_from_an_event_that_is_not_time(self):
        self.convert(two_process_scene(), "--event", "page-faults", "--event", "off-cpu")
        profile = self.firefox()
        gaps = profile.json["threads"][profile.tracks.index(profile.track("other (off-cpu)"))]
        self.assertEqual((gaps["samples"]["weightType"], sum(gaps["samples"]["weight"])),
                         ("tracing-ms", 20))
        self.assertEqual(weights(profile.track("other")), {"0xc": 7})
        self.assertEqual(profile.meta["extra"][0]["entries"][0]["value"], "page-faults")


class Events(Converted):
    def test_an_empty_first_event_is_not_the_default_view(self):
        recording = Recording(Event("major-faults", config=6, rate=1), sched_switch(), Event())
        recording.comm(10, "app")
        recording.sched_switch(10, T0, SLEEP)
        recording.sample(10, T0 + MS, WORK, event=2)
        self.convert(recording)
        self.assertEqual({s.event: s.source for s in self.perfetto().samples},
                         {"cpu-clock": "linux.perf", "sched:sched_switch": "sched:sched_switch"})
        self.assertEqual(self.pprof().default_type, "cpu/nanoseconds")
        self.assertEqual(weights(self.firefox().track("app")), {"0xa": 1})

    def test_group_members_keep_their_own_weights(self):
        group = {"fields": USUAL | READ, "read_format": READ_GROUP | READ_ID}
        recording = Recording(Event(**group), Event("page-faults", config=2, rate=0, **group))
        recording.comm(10, "app")
        recording.sample(10, T0, WORK, counters=[2, MS, 100, 5, 101])
        recording.sample(10, T0 + MS, DISK, counters=[2, 5 * MS // 2, 100, 35, 101])
        self.convert(recording)
        self.assertEqual(self.perfetto().totals(),
                         {"cpu-clock": (2, 5 * MS // 2), "page-faults": (2, 35)})
        self.assertEqual(list(self.pprof().totals().values()), [2, 5 * MS // 2, 2, 35])
        self.assertEqual([weights(track) for track in self.firefox().tracks],
                         [{"0xa": 1, "0xc": 1.5}, {"0xa": 5, "0xc": 30}])

    def test_cycles_weigh_by_period_and_share_a_track_with_gaps(self):
        recording = scheduled(name="cycles:P", type=HARDWARE, rate=500,
                              flags=("sample_id_all", "freq"))
        recording.sample(10, T0, WORK, period=1000000)
        recording.sample(10, T0 + 2 * MS, DISK, period=3000000)
        recording.switch(10, T0 + 3 * MS, out=True)
        recording.switch(10, T0 + 13 * MS, out=False)
        self.convert(recording)
        profile = self.firefox()
        self.assertEqual((profile.meta["interval"], weights(profile.tracks[0])),
                         (2, {"0xa": 0.5, "0xc": 1.5, "[blocked]": 5}))
        self.assertEqual(self.pprof().default_type, "cycles/count")

    def test_tracepoint_fields_of_every_kind(self):
        layout = [("int type", 4), ("char text[4]", 4), ("u64 big", 8), ("void * pointer", 8)]
        recording = Recording(tracepoint("odd:fields", 5, layout))
        recording.sample(10, T0, WORK, period=3,
                         raw=struct.pack("<8xi4sQQ", -5000, b'"\n\xff', 2**53 + 1, 0xffff0000))
        self.convert(recording)
        hit, = self.perfetto().slices
        self.assertEqual((hit.name, hit.stack, hit.arguments), ("odd:fields", ("0x1", "0xa"), {
            "type": -5000, "text": '" \ufffd', "big": 2**53 + 1, "pointer": 0xffff0000}))
        track, = self.firefox().tracks
        self.assertEqual(weights(track), {"0xa": 3})
        expected = {"type_": -5000, "text": '" \ufffd', "big": str(2**53 + 1),
                    "pointer": "0xffff0000", "samplePeriod": 3}
        self.assertEqual({key: track["markers"][0].data[key] for key in expected}, expected)
        loader = FirefoxLoader(self, "x.json.gz")
        marker, = loader.markers(loader.threads[0])
        self.assertRegex(marker["label"], "^type_=-5000 .* big=9007199254740993 ")


class Clocks(Converted):
    def clocked(self, clock):
        recording = Recording(Event(clock=clock).having("use_clockid"))
        recording.features[29] = recording.pack("IIQQ", 1, clock, 1700000000000 * MS, T0 - 5 * MS)
        recording.sample(10, T0, WORK)
        return recording

    def test_the_clock_and_date_carry_over(self):
        for clock, builtin in (time.CLOCK_MONOTONIC, 3), (time.CLOCK_BOOTTIME, 6):
            self.convert(self.clocked(clock))
            trace = self.perfetto()
            self.assertEqual((trace.clock[0].id, trace.samples[0].time), (builtin, T0))
            self.assertIn((1, T0, 1700000000005 * MS), trace.clocks)
        self.assertEqual(self.firefox().meta["startTime"], 1700000000005)
        self.assertRegex(self.pprof().header, r"Time: 2023-11-1\d \d\d:\d\d:20.005")

    def test_no_date_is_invented_and_untimed_records_stretch_nothing(self):
        self.convert(two_process_scene())
        trace = self.perfetto()
        self.assertEqual(trace.bounds, [(T0, T0 + 40 * MS)])
        self.assertNotIn(1, [clock.id for clock in trace.clocks])
        meta = self.firefox().meta
        self.assertEqual((meta["startTime"], meta["profilingStartTime"], meta["profilingEndTime"]),
                         (0, 0, 41))
        self.assertNotIn("Time:", self.pprof().header)


class ManyMarkers(Converted):
    def test_each_keeps_its_own_fields_name_and_time_however_they_repeat(self):
        recording, expected = Recording(sched_switch(), sched_waking()), []
        rng, now = random.Random(0), T0
        for step in range(60000):
            now += rng.randrange(1, 50000)
            other = 20 + rng.randrange(2 if step < 30000 else 5000)
            if step > 40000 and step % 3 == 0:
                recording.sched_waking(10, now, other, [USER, 1])
                expected.append(("sched:sched_waking", now, other))
            else:
                recording.sched_switch(10, now, [USER, 1], to=other)
                expected.append(("sched:sched_switch", now, other))
        self.convert(recording)
        track, = self.firefox().tracks
        self.assertEqual({marker.end for marker in track["markers"]}, {None})
        self.assertTrue([(m.name, round(m.start * MS), m.data.get("next_pid", m.data.get("pid")))
                         for m in track["markers"]]
                        == [(name, at - expected[0][1], other) for name, at, other in expected])
        loader = FirefoxLoader(self, "x.json.gz")
        self.assertEqual(sum(own for own, _ in loader.functions(loader.threads[0]).values()),
                         sum(name == "sched:sched_switch" for name, _, _ in expected))


class Threads(Converted):
    def test_odd_names_are_valid_everywhere(self):
        names = {b'a b;"c\\\n\x1b': 'a b;"c\\ \ufffd', "größe".encode()[:3]: "gr\ufffd"}
        recording = Recording()
        for pid, name in enumerate(names, 10):
            recording.comm(pid, name)
            recording.sample(pid, T0, WORK)
        self.convert(recording)
        expected = set(names.values())
        self.assertEqual({stack[0] for stack in self.folded()},
                         {name.replace(";", ":") for name in expected})
        self.assertEqual({track["name"] for track in self.firefox().tracks}, expected)
        self.assertEqual({s.labels["thread"] for s in self.pprof().of("samples/count")}, expected)
        self.assertEqual({thread.name for thread in self.perfetto().threads if thread.tid},
                         expected)
        self.assertEqual({thread["name"] for thread in FirefoxLoader(self, "x.json.gz").threads},
                         expected)

    def test_a_reused_id_is_another_process(self):
        recording = scheduled()
        for start, name in (0, "first"), (10, "second"):
            recording.fork(10, 1, T0 + start * MS)
            recording.comm(10, name, T0 + start * MS, is_exec=True)
            run(recording, 10, start, start + 10, None)
            recording.exit(10, T0 + (start + 10) * MS)
        self.convert(recording)
        trace = self.perfetto()
        threads = {thread.utid: (thread.name, thread.process_name) for thread in trace.threads}
        self.assertEqual(weigh(trace.samples, lambda sample: threads[sample.utid]),
                         {("first", "first"): 10 * MS, ("second", "second"): 10 * MS})
        self.assertEqual([(threads[s.utid][0], s.state) for s in sorted(trace.states)],
                         [("first", "Running"), ("first", "X"),
                          ("second", "Running"), ("second", "X")])
        self.assertEqual([(track["name"], track["pid"]) for track in self.firefox().tracks],
                         [("first", "10"), ("second", "10.1")])

    def test_idle_unknown_and_far_samples_are_kept(self):
        recording = scheduled()
        for now, (thread, cpu) in enumerate([(0, 0), (0, 0), (0, 1), (-1, 0), ((10, -1), 0)]):
            recording.sample(thread, T0 + now * MS, IDLE, cpu=cpu)
        run(recording, 10, 10, 11, cpu=5000)
        self.convert(recording)
        unknown = 2**31 - 1
        self.assertEqual([(s.tid, s.cpu) for s in sorted(self.perfetto().of("cpu-clock"))],
                         [(0, 0), (0, 0), (0, 1), (unknown, 0), (unknown, 0), (10, None)])
        samples = self.pprof().of("samples/count")
        self.assertEqual(weigh(samples, lambda sample: sample.labels.get("tid", "")[:2]),
                         {"0 ": 3, "": 2, "10": 1})
        profile = self.firefox()
        self.assertEqual(sum(sum(weights(track).values()) for track in profile.tracks), 6)
        self.assertNotEqual(profile.tracks[profile.meta["initialSelectedThreads"][0]]["tid"], 0)

    def test_firefox_opens_on_the_busy_threads(self):
        recording = Recording()
        for tid in range(100, 140):
            recording.sample((100, tid), T0, WORK, period={120: 900, 130: 500}.get(tid, 1) * MS)
        self.convert(recording)
        profile = self.firefox()
        self.assertEqual([[profile.tracks[index]["tid"] for index in profile.meta[key]]
                          for key in ("initialVisibleThreads", "initialSelectedThreads")],
                         [[120, 130], [120, 130]])

"""Every filter, on a recording and on its spool."""
import collections

from harness import Case
from scenes import T0, WORK, two_process_scene
from synth import HARDWARE, MS, TIME, CPU, USUAL, Event, Recording
from viewers import Firefox, Perfetto, Pprof


class Filters(Case):
    def setUp(self):
        super().setUp()
        self.use(two_process_scene())

    def use(self, recording):
        recording.write(self.dir / "perf.data")
        self.spconvert("-o", "x.spool")

    def by_thread(self, *filters, unit=MS):
        stacks = self.folded("perf.data", *filters)
        self.assertEqual(self.folded("x.spool", *filters), stacks)
        weights = collections.Counter()
        for stack, weight in stacks.items():
            weights[stack[0]] += weight / unit
        return dict(weights)

    def refusal(self, *filters):
        errors = [self.spconvert(name, *filters, "-o", "x.pftrace", status=1).err.replace(name, "")
                  for name in ("perf.data", "x.spool")]
        self.assertEqual(errors[0], errors[1])
        self.assertFalse((self.dir / "x.pftrace").exists())
        return errors[0]

    def test_ids(self):
        self.assertEqual(self.by_thread(), {"app": 20, "io": 15, "other": 15})
        self.assertEqual(self.by_thread("--pid", "10"), {"app": 20, "io": 15})
        self.assertEqual(self.by_thread("--tid", "11-19", "--tid", "20"), {"io": 15, "other": 15})
        self.assertEqual(self.by_thread("--cpu", "0"), {"app": 20})
        self.assertEqual(self.by_thread("--cpu", "1", "--pid", "10"), {"io": 15})

    def test_comm_names_a_thread_or_a_process(self):
        self.assertEqual(self.by_thread("--comm", "app"), {"app": 20, "io": 15})
        self.assertEqual(self.by_thread("--comm", "io", "--comm", "other"), {"io": 15, "other": 15})

    def test_comm_is_the_name_at_the_time_even_when_cut(self):
        recording = Recording()
        for number, name in enumerate(["sh", "a-very-long-nam"]):
            recording.comm(10, name, T0 + number * MS, is_exec=True)
            recording.sample(10, T0 + number * MS + 1, WORK)
        self.use(recording)
        self.assertEqual(self.by_thread("--comm", "sh"), {"sh": 1})
        self.assertEqual(self.by_thread("--comm", "a-very-long-name"), {"a-very-long-nam": 1})

    def test_event_by_our_name_or_perfs(self):
        for name in "page-faults", "page-faults:u":
            self.assertEqual(self.by_thread("--event", name, unit=1), {"other": 7})
        self.assertEqual(self.by_thread("--event", "off-cpu"), {"app": 20, "io": 25, "other": 20})
        self.assertEqual(self.by_thread("--event", "sched:sched_switch", "--event", "page-faults",
                                        unit=1), {"other": 7})

    def test_perfs_name_selects_one_core_type(self):
        recording = Recording(*(Event(f"cpu_{core}/cycles/", HARDWARE, unit << 32)
                                for core, unit in (("core", 4), ("atom", 8))))
        recording.comm(10, "app")
        recording.sample(10, T0, WORK, event=0, period=1)
        recording.sample(10, T0 + MS, WORK, event=1, period=2)
        self.use(recording)
        self.assertEqual(self.by_thread("--event", "cycles", unit=1), {"app": 3})
        self.assertEqual(self.by_thread("--event", "cpu_atom/cycles/", unit=1), {"app": 2})

    def test_time_is_absolute_or_from_the_start_and_includes_both_ends(self):
        for window in "1.0085,1.0115", "+0.0085,+.0115", "+0.0085,1.0115":
            self.assertEqual(self.by_thread("--time", window), {"app": 2, "other": 4})
        self.assertEqual(self.by_thread("--time", ",+0.002"), {"app": 2, "io": 2})
        self.assertEqual(self.by_thread("--time", "+0.037,"), {"app": 3, "io": 3})

    def test_time_clips_gaps(self):
        self.assertEqual(self.by_thread("--event", "off-cpu", "--time", "+0.012,+0.027"),
                         {"app": 15, "io": 10, "other": 7})

    def test_filters_reach_every_format_alike(self):
        filters = "--pid", "10", "--time", "+0.008,+0.032"
        for suffix in ".pftrace", ".json", ".pb":
            self.spconvert("perf.data", *filters, "-o", "x" + suffix)
            self.spconvert("x.spool", *filters, "-o", "y" + suffix)
            self.assertEqual(*((self.dir / (name + suffix)).read_bytes() for name in "xy"))
        self.assertEqual({track["name"]: sum(sample.weight for sample in track["samples"])
                          for track in Firefox(self, "x.json").tracks}, {"app": 24, "io": 24})
        totals = Pprof(self, "x.pb").totals()
        self.assertEqual((totals["cpu/nanoseconds"], totals["off-cpu/nanoseconds"]),
                         (9 * MS, 39 * MS))
        trace = Perfetto(self, "x.pftrace")
        self.assertEqual((trace.totals()["cpu-clock"], trace.totals()["off-cpu"]),
                         ((9, 9 * MS), (3, 39 * MS)))
        self.assertEqual(trace.bounds, [(T0 + 8 * MS, T0 + 32 * MS)])

    def test_no_off_cpu_drops_gaps_and_states(self):
        self.spconvert("--no-off-cpu", "-o", "x.pftrace", "-o", "x.pb")
        self.assertNotIn("off-cpu/nanoseconds", Pprof(self, "x.pb").types)
        trace = Perfetto(self, "x.pftrace")
        self.assertEqual((trace.of("off-cpu"), trace.states), ([], []))

    def test_a_spool_ignores_filters(self):
        self.spconvert("--pid", "20", "-o", "y.spool")
        self.assertEqual(self.folded("y.spool"), self.folded("perf.data"))

    def test_selecting_nothing_is_explained(self):
        self.assertIn("the filters select no samples", self.refusal("--pid", "20", "--cpu", "0"))
        self.assertIn("between 1.000500 and 1.040000", self.refusal("--time", "5,6"))
        self.assertRegex(self.refusal("--event", "cycles"),
                         "no event 'cycles'; choose from cpu-clock, .*page-faults, off-cpu")

    def test_a_filter_on_a_missing_field_names_the_perf_flag(self):
        recording = Recording(Event(fields=USUAL & ~(CPU | TIME)))
        recording.sample(10, 0, WORK)
        self.use(recording)
        self.assertIn("--sample-cpu", self.refusal("--cpu", "0"))
        self.assertIn("--timestamp", self.refusal("--time", "+0,"))
        self.assertIn("--switch-events", self.refusal("--event", "off-cpu"))

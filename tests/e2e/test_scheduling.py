"""On-CPU, off-CPU and unknown time, from switch records and from sched_switch samples."""
import collections
import random
import struct

import synth
from harness import Case
from synth import MS, USER, Event, Recording

SWITCHING = Event().having("context_switch")
SYSTEM_WIDE = "perf record -a -g"


def times(thread):
    return thread.on_cpu, thread.off_cpu, thread.unknown


class Scheduling(Case):
    def threads(self, recording):
        threads, _ = self.walk(recording.write(self.dir / "synthetic.data"))
        return {thread.tid: thread for thread in threads}

    def gaps(self, recording):
        return [(gap.thread.tid, gap.time, gap.weight, gap.stack)
                for gap in self.samples(recording) if gap.event == "off-cpu"]

    def test_three_records_of_one_switch_make_one_transition(self):
        recording = Recording(synth.sched_switch().having("context_switch"), command=SYSTEM_WIDE)
        for time, old, new, state in ((MS, 10, 20, 1), (4 * MS, 20, 10, 0x100),
                                      (6 * MS, 10, 20, 1)):
            recording.sched_switch(old, time - 2, [USER, old], state, to=new)
            recording.switch(old, time, out=True, preempted=state > 1, other=new)
            recording.switch(new, time, out=False, other=old)
        self.assertEqual(self.gaps(recording), [(10, MS, 3 * MS, ("0xa", "[blocked]")),
                                                (20, 4 * MS, 2 * MS, ("0x14", "[preempted]"))])

    def test_off_cpu_time_is_judged_when_nothing_else_is_selected(self):
        recording = Recording(synth.sched_switch(), Event(), command=SYSTEM_WIDE)
        recording.mmap(10, 0x1000, 0x1000, "/nowhere/libgone.so")
        for time, old, new in ((1, 10, 0), (3, 0, 10), (4, 10, 0), (9, 0, 10)):
            recording.sched_switch(old, time * MS, [USER, 0x1010] if old else [], to=new,
                                   mode=synth.IN_KERNEL, ip=0)
        recording.sample(10, 10 * MS, [USER, 0x1020], event=1)
        path = recording.write(self.dir / "synthetic.data")
        for events, count in (["off-cpu"], 2), (["off-cpu", "cpu-clock"], 1):
            report = self.report(path, *(f"--event={name}" for name in events))
            self.assertEqual((report["stacks"]["unverified"], report["frames"]),
                             (count, {"total": count, "named": 0}))
            self.assertEqual([(b["samples"], b["match"]) for b in report["binaries"]],
                             [(count, "missing")])
            self.assertIn("missing-binary", [warning["code"] for warning in report["warnings"]])

    def test_sched_switch_alone_serves_a_system_wide_recording(self):
        recording = Recording(synth.sched_switch(), command=SYSTEM_WIDE)
        recording.comm(10, "app")
        for time, old, new, state in ((1, 10, 0, 2), (3, 0, 10, 0), (4, 10, 0, 0), (9, 0, 10, 0)):
            recording.sched_switch(old, time * MS, [USER, time] if old else [], state, to=new,
                                   mode=synth.IN_KERNEL, ip=0)
        self.assertEqual(self.gaps(recording), [(10, MS, 2 * MS, ("0x1", "[blocked]")),
                                                (10, 4 * MS, 5 * MS, ("0x4", "[preempted]"))])

    def test_tracepoint_ids_of_another_pid_namespace(self):
        recording = Recording(synth.sched_switch(), command=SYSTEM_WIDE)
        recording.sched_switch(10, MS, [USER, 1], kernel_id=20, to=30)
        recording.sched_switch(20, 3 * MS, [USER, 2], kernel_id=30, to=20)
        self.assertEqual(self.gaps(recording), [(10, MS, 2 * MS, ("0x1", "[blocked]"))])

    def test_sched_switch_of_one_process_names_the_flag_to_add(self):
        recording = Recording(synth.sched_switch())
        recording.sched_switch(10, MS, [USER, 1], to=11)
        recording.sched_switch((10, 11), 2 * MS, [USER, 1], to=10)
        self.assertEqual(self.gaps(recording), [])
        self.assertIn("--switch-events", self.warnings("synthetic.data")["no-off-cpu-data"])

    def test_a_filtered_sched_switch_hides_other_switches(self):
        for options, is_filtered in (("--filter prev_pid==10", True), ("-G web", True),
                                     ("--exclude-perf", True),
                                     ("-e sched:sched_waking -G web", True),
                                     ("-e sched:sched_waking --cgroup=web", True),
                                     ("-e irq:softirq_entry --filter vec==1", False)):
            recording = Recording(synth.sched_switch(),
                                  command=f"{SYSTEM_WIDE} -e sched:sched_switch {options}")
            recording.sched_switch(10, MS, [USER, 1], to=20)
            recording.sched_switch(20, 9 * MS, [USER, 1], to=10)
            self.assertEqual(len(self.gaps(recording)), 0 if is_filtered else 1, options)
            self.assertEqual("no-off-cpu-data" in self.warnings("synthetic.data"), is_filtered)

    def test_absence_from_some_cpus_is_not_waiting(self):
        recording = Recording(SWITCHING, command="perf record -C 0 -g", cpus=4)
        recording.sample(10, MS, [USER, 1])
        recording.switch(10, 2 * MS, out=True, other=0)
        recording.switch(10, 9 * MS, out=False, other=0)
        self.assertEqual(times(self.threads(recording)[10]), (MS, 0, 7 * MS))
        self.assertIn("-a", self.warnings("synthetic.data")["no-off-cpu-data"])

    def test_switches_that_may_be_missing_get_a_warning(self):
        paused = Recording(SWITCHING, command="perf record --control fifo:ctl ./app")
        cut = Recording(SWITCHING)
        del cut.features[7], cut.features[11]
        cut.add(73, cut.pack("Qq16x", 1, -1))  # The thread map of a CPU-wide recording.
        for recording, words in (paused, "--control"), (cut, "-C"):
            recording.sample(10, MS, [USER, 1])
            recording.switch(10, 2 * MS, out=True)
            recording.switch(10, 9 * MS, out=False)
            self.assertEqual(len(self.gaps(recording)), 1)
            self.assertIn(words, self.warnings("synthetic.data")["no-off-cpu-data"])

    def overwritten(self, event):
        """The thread ran on CPU 1 from 3 to 8 ms, but that buffer now starts at 10 ms."""
        recording = Recording(event.having("context_switch", "write_backward"))
        for time, out in ((15, False), (12, True), (9, False), (2, True), (1, False)):
            recording.switch(10, time * MS, out)
        for time in (15, 13, 10):
            recording.sample(20, time * MS, [USER, 1], cpu=1)
        return recording

    def test_a_run_that_was_overwritten_is_not_waiting(self):
        self.assertEqual(self.gaps(self.overwritten(Event())),
                         [(10, 12 * MS, 3 * MS, ("[blocked]",))])

    def test_overwritten_switches_need_their_cpus(self):
        self.assertEqual(self.gaps(self.overwritten(Event(fields=synth.USUAL & ~synth.CPU))), [])
        self.assertIn("--sample-cpu", self.warnings("synthetic.data")["no-off-cpu-data"])

    def test_asleep_at_the_start_and_at_the_end(self):
        recording = Recording(SWITCHING)
        recording.sample(20, MS, [USER, 1])
        recording.switch(10, 5 * MS, out=False)
        recording.switch(10, 6 * MS, out=True)
        recording.sample(20, 10 * MS, [USER, 1])
        thread = self.threads(recording)[10]
        self.assertEqual((thread.start, thread.end, times(thread)),
                         (5 * MS, 10 * MS, (MS, 4 * MS, 0)))

    def test_an_exited_thread_does_not_wait_for_ever(self):
        recording = Recording(SWITCHING, command=SYSTEM_WIDE)
        recording.sample(10, MS, [USER, 1])
        recording.exit(10, 2 * MS)
        recording.switch(10, 3 * MS, out=True, other=20)
        recording.sample(20, 100 * MS, [USER, 1])
        self.assertEqual(times(self.threads(recording)[10]), (2 * MS, 0, 0))

    def test_a_loss_on_another_cpu_is_not_called_sleep(self):
        recording = Recording(SWITCHING)
        recording.sample(20, 2 * MS, [USER, 1], cpu=1)
        for time, out in ((1, False), (3, True), (6, False), (11, True), (14, False)):
            recording.switch(10, time * MS, out)
        recording.lost(10 * MS, 42, cpu=1)
        self.assertEqual(self.gaps(recording), [(10, 11 * MS, 3 * MS, ("[blocked]",))])
        self.assertEqual(self.report("synthetic.data")["lost_records"], 42)

    def test_perfs_closing_count_of_losses_is_not_added(self):
        recording = Recording()
        recording.sample(10, MS, [USER, 1])
        recording.lost(2 * MS, 42)
        recording.add_side_band(13, struct.pack("<Q", 42), 0, 0)
        recording.add_side_band(13, struct.pack("<Q", 1000), 0, 0, misc=1 << 15)
        self.assertEqual(self.report(recording.write(self.dir / "perf.data"))["lost_records"], 42)

    def test_throttling_is_not_sleep(self):
        recording = Recording(SWITCHING)
        recording.sample(10, MS, [USER, 1])
        recording.throttle(10, 2 * MS)
        recording.throttle(10, 9 * MS, begins=False)
        self.assertEqual(times(self.threads(recording)[10]), (8 * MS, 0, 0))
        self.assertIn("throttled", self.warnings("synthetic.data"))

    def test_a_sample_inside_a_gap_belies_it(self):
        recording = Recording(SWITCHING)
        recording.switch(10, MS, out=True)
        recording.sample(10, 50 * MS, [USER, 1])
        recording.switch(10, 101 * MS, out=False)
        self.assertEqual(times(self.threads(recording)[10]), (0, 0, 100 * MS))


class RandomSchedules(Case):
    """A simulated machine, whose true times are known, with and without records dropped."""

    def simulate(self, generator, drop_rate):
        recording = Recording(SWITCHING, synth.sched_switch())
        truth = {tid: collections.Counter() for tid in range(10, 16)}
        running, since, now = [None, None], {}, MS
        for _ in range(400):
            now += generator.choice((1, 1000, 3 * MS))
            cpu, tid = generator.randrange(2), generator.choice(list(truth))
            if running[cpu] and generator.random() < 0.5:
                recording.sample((10, running[cpu]), now, [USER, 1], cpu=cpu)
                continue
            leaving = running[cpu] is not None
            if not leaving and tid in running:
                continue
            tid = running[cpu] if leaving else tid
            running[cpu] = None if leaving else tid
            if tid in since:
                truth[tid]["on" if leaving else "off"] += now - since[tid]
            since[tid] = now
            if leaving and generator.random() < 0.5:
                recording.sched_switch((10, tid), now, [USER, 2], cpu=cpu)
            if generator.random() >= drop_rate:
                recording.switch((10, tid), now, leaving, generator.random() < 0.3, cpu=cpu)
            elif generator.random() < 0.2:
                recording.lost(now, 1, cpu=cpu)
            if generator.random() < 0.05:
                recording.round()
        now += MS
        recording.sample(99, now, [USER, 1])
        for tid in since:
            truth[tid]["on" if tid in running else "off"] += now - since[tid]
        threads, samples = self.walk(recording.write(self.dir / "random.data"))
        return [thread for thread in threads if thread.tid != 99], samples, truth

    def test_whole_recordings_give_the_true_times(self):
        for seed in range(25):
            threads, _, truth = self.simulate(random.Random(seed), drop_rate=0)
            self.assertEqual({thread.tid: times(thread) for thread in threads},
                             {tid: (own["on"], own["off"], 0) for tid, own in truth.items()}, seed)

    def test_times_add_up_to_each_life_whatever_is_missing(self):
        for seed in range(50):
            threads, samples, _ = self.simulate(random.Random(seed), drop_rate=seed / 100)
            for thread in threads:
                self.assertEqual(sum(times(thread)), thread.end - thread.start, (seed, thread))
                self.assertEqual(sum(sample.weight for sample in samples
                                     if sample.thread == thread and sample.event == "off-cpu"),
                                 thread.off_cpu)


class Attaching(Case):
    def attached(self, event=SWITCHING):
        recording = Recording(event, command="perf record -g --switch-events -p 10")
        recording.thread_map([10, 11, 12])
        for tid in 10, 11, 12, 13:
            recording.comm((10, tid), "app")
        return recording

    def busy(self, event=SWITCHING):
        """Thread 10 runs throughout, 11 from 6 ms on, 12 never, and 13 is not recorded."""
        recording = self.attached(event)
        recording.sample(10, MS, [USER, 1])
        recording.switch((10, 11), 6 * MS, out=False)
        recording.sample(10, 9 * MS, [USER, 1])
        threads, samples = self.walk(recording.write(self.dir / "x.data"))
        gaps = [(s.thread.tid, s.time, s.weight, s.stack) for s in samples if s.event == "off-cpu"]
        return {thread.tid: times(thread) for thread in threads}, gaps

    def test_waits_under_way_count_from_the_start(self):
        self.assertEqual(self.busy(), (
            {10: (8 * MS, 0, 0), 11: (3 * MS, 5 * MS, 0), 12: (0, 8 * MS, 0)},
            [(11, MS, 5 * MS, ("[blocked]",)), (12, MS, 8 * MS, ("[blocked]",))]))

    def test_without_a_timer_a_silent_thread_may_have_been_running(self):
        threads, _ = self.busy(Event("page-faults", config=2, rate=1).having("context_switch"))
        self.assertEqual(sorted(threads), [10, 11])

    def test_a_new_thread_did_not_wait_before_its_fork(self):
        recording = self.attached()
        recording.sample(10, MS, [USER, 1])
        recording.fork((10, 14), 10, 5 * MS)
        recording.switch((10, 14), 6 * MS, out=False)
        threads, _ = self.walk(recording.write(self.dir / "x.data"))
        self.assertEqual([(t.start, t.off_cpu) for t in threads if t.tid == 14], [(5 * MS, 0)])

    def test_a_hung_process_is_called_so(self):
        error = self.spconvert(self.attached().write(self.dir / "x.data"), status=1).err
        self.assertIn("hung or idle", error)
        self.assertNotIn("longer", error)

    def test_a_process_may_have_run_in_a_mode_that_was_not_sampled(self):
        recording = self.attached(Event().having("exclude_kernel"))
        self.assertIn("or ran only in the kernel",
                      self.spconvert(recording.write(self.dir / "x.data"), status=1).err)

"""Kinds of event and sample, most of which need hardware or a perf that is not at hand."""
import struct

import synth
from harness import Case
from synth import (CALLCHAIN, DEFERRED, HARDWARE, KERNEL, MS, RAW, USER, USUAL, Event, Recording)

TEXT = 0xffffffff81000000


def app(*events, **options):
    recording = Recording(*events, **options)
    recording.kernel(TEXT, 0x1000)
    recording.comm(10, "app")
    recording.mmap(10, 0x1000, 0x9000, "/app")
    return recording


def at(*addresses):
    """The frames of these addresses, root first."""
    return tuple(f"[kernel.kallsyms]+{address - TEXT:#x}" if address >= TEXT
                 else f"app+{address - 0x1000:#x}" for address in addresses)


class Fields(Case):
    def test_every_field_before_the_stack_and_any_after_it(self):
        for identity in (synth.IDENTIFIER, 0):
            fields = (1 << 16) - 1 - synth.REGS_USER - synth.STACK_USER | identity
            event = Event(fields=fields, read_format=synth.READ_TIMES, branch_type=1 << 17)
            recording = app(event, Event("page-faults", config=2, fields=fields))
            recording.sample(10, MS, [USER, 0x1010, 0x1020], period=7, cpu=1, counters=[1, 2, 3],
                             raw=b"12345", branches=[1, 0, 4, 5, 6], tail=bytes(16))
            recording.sample(10, 2 * MS, [USER, 0x1030], event=1, period=9, counters=[1],
                             branches=[0], tail=bytes(16))
            self.assertEqual([(s.event, s.time, s.weight, s.cpu, s.stack)
                              for s in self.samples(recording)],
                             [("cpu-clock", MS, 7, 1, at(0x1020, 0x1010)),
                              ("page-faults", 2 * MS, 9, 0, at(0x1030))])

    def one_sample(self, lacking):
        recording = app(Event(fields=USUAL & ~lacking, rate=4000))
        recording.sample(10, MS, [USER, 0x1010, 0x1020])
        return self.samples(recording)[0]

    def test_without_a_call_chain_the_address_is_the_stack(self):
        self.assertEqual(self.one_sample(CALLCHAIN).stack, at(0x1010))

    def test_without_any_address_the_stack_says_so(self):
        self.assertEqual(self.one_sample(CALLCHAIN | synth.IP).stack, ("[no stack]",))

    def test_without_a_period_the_configured_one_serves(self):
        self.assertEqual(self.one_sample(synth.PERIOD).weight, 4000)

    def test_a_frequency_that_stands_in_for_the_period_is_not_called_time(self):
        recording = app(Event(fields=USUAL & ~synth.PERIOD, rate=999).having("freq"))
        recording.sample(10, MS, [USER, 0x1010])
        event, = self.report(recording.write(self.dir / "perf.data"))["events"]
        self.assertEqual((event["weight"], event["unit"]), (999, "count"))

    def test_without_a_cpu_none_is_invented(self):
        self.assertEqual(self.one_sample(synth.CPU).cpu, -1)

    def test_without_a_tid_the_only_process_gives_the_mappings(self):
        sample = self.one_sample(synth.TID)
        self.assertEqual((sample.thread.tid, sample.stack), (-1, at(0x1020, 0x1010)))

    def test_without_times_there_is_no_duration_and_a_warning(self):
        self.assertEqual(self.one_sample(synth.TIME).stack, at(0x1020, 0x1010))
        report = self.report("synthetic.data")
        self.assertEqual(report["duration_ns"], 0)
        self.assertIn("no-timestamps", [warning["code"] for warning in report["warnings"]])

    def test_untimed_records_do_not_stretch_the_timeline(self):
        recording = app()
        for time in (5000 * MS, 0, 5002 * MS, 2**64 - 1):
            recording.sample(10, time, [USER, 0x1010])
        report = self.report(recording.write(self.dir / "perf.data"))
        self.assertEqual((report["duration_ns"], report["events"][0]["samples"]), (2 * MS, 4))


class Names(Case):
    def names(self, *events):
        recording = app(*events)
        for number in range(len(events)):
            recording.sample(10, MS, [USER, 0x1010], event=number, period=1)
        return self.totals(recording.write(self.dir / "perf.data"))

    def test_pmu_terms_and_modifiers_are_dropped(self):
        for perf_name, name in {"cpu_core/cycles:ppp/": "cycles", "cycles:Pu": "cycles",
                                "cpu-clock/freq=199/": "cpu-clock", "cycles/no-inherit/": "cycles",
                                "cpu/mem-loads,ldlat=30/P": "mem-loads", "ibs_op//": "ibs_op",
                                "cpu/event=0x3c,period=10/u": "event=0x3c"}.items():
            self.assertEqual(list(self.names(Event(perf_name, HARDWARE))), [name])
        self.assertEqual(list(self.names(synth.tracepoint("sched:fork/call-graph=no/", 7, None,
                                                          fields=USUAL))), ["sched:fork"])

    def test_core_types_of_a_hybrid_cpu_are_one_event(self):
        self.assertEqual(self.names(*(Event(f"{pmu}/{name}/", HARDWARE)
                                      for name in ("cycles:u", "cycles:k", "instructions")
                                      for pmu in ("cpu_core", "cpu_atom"))),
                         {"cycles:u": (2, 2), "cycles:k": (2, 2), "instructions": (2, 2)})

    def test_events_that_would_share_a_name_stay_apart(self):
        self.assertEqual(list(self.names(Event("cycles"), Event("cycles:k"))),
                         ["cycles", "cycles:k"])
        self.assertEqual(list(self.names(Event("cycles/period=1/"), Event("cycles/period=2/"))),
                         ["cycles/period=1/", "cycles/period=2/"])
        self.assertEqual(list(self.names(Event("cycles"), Event("cycles"))), ["cycles", "cycles#2"])

    def test_unnamed_events_get_perfs_names(self):
        self.assertEqual(list(self.names(Event("", HARDWARE, 1), Event("", config=2),
                                         Event("", 3, 0x10000))),
                         ["instructions", "page-faults", "L1-dcache-load-misses"])

    def test_a_dummy_event_carries_side_band_records_and_is_not_listed(self):
        recording = Recording(Event(), Event("dummy:HG", config=9, fields=USUAL & ~synth.CPU))
        recording.comm(10, "app", MS, event=1)
        recording.sample(10, 2 * MS, [USER, 0x1010])
        self.assertEqual(self.samples(recording)[0].thread.name, "app")
        self.assertEqual([e["name"] for e in self.report("synthetic.data")["events"]],
                         ["cpu-clock"])


class Counters(Case):
    def group(self, *flags):
        layout = {"fields": USUAL | synth.READ,
                  "read_format": synth.READ_GROUP | synth.READ_ID | synth.READ_TIMES}
        return app(Event(ids=(1, 2), **layout).having(*flags),
                   Event("page-faults", config=2, rate=0, ids=(3, 4), **layout))

    def weights(self, recording, *reads):
        for step, (thread, cpu, clock, faults) in enumerate(reads, 1):
            recording.sample(thread, step * MS, [USER, 0x1010],
                             counters=[2, 0, 0, clock, 1 + cpu, faults, 3 + cpu])
        return [(sample.event, sample.weight) for sample in self.samples(recording)]

    def test_members_are_weighted_by_their_differences_on_each_cpu(self):
        self.assertEqual(self.weights(self.group(), (10, 0, 100, 5), (10, 1, 30, 0),
                                      (10, 0, 250, 5), (10, 1, 70, 2)),
                         [("cpu-clock", 100), ("page-faults", 5), ("cpu-clock", 30),
                          ("cpu-clock", 150), ("cpu-clock", 40), ("page-faults", 2)])

    def test_inherited_counters_count_for_each_thread(self):
        self.assertEqual(self.weights(self.group("inherit"), (10, 0, 100, 0), ((10, 11), 0, 120, 0),
                                      (10, 0, 150, 0)),
                         [("cpu-clock", 100), ("cpu-clock", 120), ("cpu-clock", 50)])


class Chains(Case):
    def test_a_chain_at_the_kernels_limit_is_marked_as_cut(self):
        recording = app(Event(), Event("task-clock", config=1, max_stack=4))
        for event, length in ((0, 126), (0, 127), (1, 3), (1, 4), (0, 128), (0, 127)):
            recording.sample(10, MS, [USER] + [0x1010] * length, event=event)
        self.assertEqual([(sample.unwind, sample.stack[0]) for sample in self.samples(recording)],
                         [("unverified", "app+0x10"), ("too_deep", "[truncated]")] * 2
                         + [("unverified", "app+0x10")] * 2)

    def test_stacks_hold_8192_frames(self):
        recording = app()
        recording.sample(10, MS, [KERNEL] + [TEXT] * 8000 + [DEFERRED, 1])
        recording.deferred(10, 2 * MS, 1, [0x1010] * 8000)
        sample, = self.samples(recording)
        self.assertEqual((len(sample.stack), sample.stack[0]), (8193, "[truncated]"))

    def test_lbr_call_stacks(self):
        recording = app(Event("cycles", HARDWARE, fields=USUAL | synth.BRANCH_STACK,
                              branch_type=1 << 11))
        calls = [2, 0x1200, 0x1100, 0, 0x1300, 0x11f0, 0]
        recording.sample(10, MS, [KERNEL, TEXT + 1, TEXT + 9], branches=calls)
        recording.sample(10, 2 * MS, [USER, 0x1108, 0x5555], branches=calls)
        self.assertEqual([sample.stack for sample in self.samples(recording)],
                         [at(0x1300, 0x1200, 0x1100, TEXT + 9, TEXT + 1),
                          at(0x1300, 0x1200, 0x1108)])

    def test_guest_addresses_never_resolve_in_the_hosts_mappings(self):
        recording = app()
        recording.sample(10, MS, ip=TEXT + 1, mode=synth.IN_GUEST_KERNEL)
        recording.sample(10, 2 * MS, [synth.GUEST, synth.GUEST_USER, 0x1010, 0x1020],
                         mode=synth.IN_GUEST_USER)
        self.assertEqual([(sample.mode, sample.stack) for sample in self.samples(recording)],
                         [(5, (hex(TEXT + 1),)), (4, ("0x1020", "0x1010"))])

    def test_deferred_chains_are_matched_by_cookie(self):
        recording = app()
        recording.sample(10, 1 * MS, [KERNEL, TEXT + 1, DEFERRED, 0x1111])
        recording.sample(10, 2 * MS, [KERNEL, TEXT + 2, DEFERRED, 0x1111])
        recording.deferred(10, 3 * MS, 0x1111, [0x1010, 0x1020])
        recording.sample(10, 4 * MS, [KERNEL, TEXT + 3, DEFERRED, 0x2222])
        recording.sample(10, 5 * MS, [KERNEL, TEXT + 4, DEFERRED, 0x3333])
        recording.deferred(10, 6 * MS, 0x3333, [0x1030])
        recording.sample(10, 7 * MS, [KERNEL, TEXT + 5, DEFERRED, 0x4444])
        self.assertEqual([sample.stack for sample in self.samples(recording)],
                         [at(0x1020, 0x1010, TEXT + 1), at(0x1020, 0x1010, TEXT + 2),
                          ("[truncated]",) + at(TEXT + 3), at(0x1030, TEXT + 4),
                          ("[truncated]",) + at(TEXT + 5)])

    def test_samples_behind_a_lost_chain_keep_the_program_that_they_ran_in(self):
        recording = app()
        recording.sample(10, MS, [KERNEL, TEXT + 1, DEFERRED, 7])
        recording.sample(10, 2 * MS, [USER, 0x1010])
        recording.comm(10, "next", 3 * MS, is_exec=True)
        self.assertEqual(self.samples(recording)[1].stack, at(0x1010))

    def test_a_gap_waits_for_the_deferred_part_of_its_stack(self):
        recording = app(synth.sched_switch().having("context_switch"))
        recording.sched_switch(10, MS, [KERNEL, TEXT + 1, DEFERRED, 7])
        recording.switch(10, MS + 1, out=True)
        recording.switch(10, 5 * MS + 1, out=False)
        recording.deferred(10, 6 * MS, 7, [0x1010])
        gap, = self.samples(recording, "event=off-cpu")
        self.assertEqual((gap.weight, gap.stack), (4 * MS, at(0x1010, TEXT + 1) + ("[blocked]",)))

    def test_stack_copies_of_another_architecture_give_one_warning(self):
        recording = app(Event(fields=USUAL | synth.REGS_USER | synth.STACK_USER, register_mask=3,
                              stack_size=16), arch="loongarch64")
        for step in (1, 2):
            recording.sample(10, step * MS, ip=0x1010, registers=[0x1010, 0], stack=bytes(16))
        self.assertEqual({sample.stack for sample in self.samples(recording)},
                         {("[truncated]",) + at(0x1010)})
        self.assertEqual(self.spconvert("synthetic.data").err.count("loongarch64"), 1)


class RepeatedChains(Case):
    def test_a_tracepoints_chain_means_what_is_mapped_there_and_then(self):
        recording = Recording(synth.sched_waking())
        recording.mmap(10, 0x1000, 0x1000, "/absent/first")
        recording.mmap(20, 0x1000, 0x1000, "/absent/other")
        for step, pid in enumerate((10, 10, 20, 10), 1):
            recording.sched_waking(pid, step * MS, 30, [USER, 0x1010, 0x1020])
        recording.mmap(10, 0x1000, 0x1000, "/absent/second", time=5 * MS)
        for caller in range(0x1020, 0x1420):
            recording.sched_waking(10, 6 * MS + caller, 30, [USER, 0x1010, caller])
        self.assertEqual([sample.stack[0] for sample in self.samples(recording)],
                         ["first+0x20", "first+0x20", "other+0x20", "first+0x20",
                          *(f"second+{offset:#x}" for offset in range(0x20, 0x420))])


class BpfOffCpu(Case):
    """`perf record --off-cpu`, in both its layouts."""
    MADE_UP = 0xffffffff00000000

    def recording(self, fields):
        recording = app(Event(), Event("offcpu-time", config=10, rate=1, fields=fields))
        recording.fork((10, 11), 10, 900 * MS)
        recording.sample(10, 1000 * MS, [USER, 0x1010])
        return recording

    def gaps(self, recording):
        return [(gap.thread.tid, gap.time, gap.weight, gap.stack)
                for gap in self.samples(recording, "event=off-cpu")]

    def test_totals_with_made_up_times(self):
        recording = self.recording(USUAL)
        recording.sample((10, 11), self.MADE_UP + 1, [USER, 0x1020, 0x1030], event=1, period=77)
        self.assertEqual(self.gaps(recording),
                         [(11, 900 * MS, 77, at(0x1030, 0x1020) + ("[blocked]",))])
        self.assertEqual(self.report("synthetic.data")["duration_ns"], 100 * MS)

    def test_raw_layout_with_exchanged_ids(self):
        recording = self.recording(USUAL & ~CALLCHAIN | RAW)
        for time, ids, length in ((1600 * MS, (11, 10), 550 * MS), (self.MADE_UP, (10, 11), 40)):
            recording.sample(0, time, event=1,
                             raw=struct.pack("<II5Q", *ids, length, 2, USER, 0x1020, 0))
        stack = at(0x1020) + ("[blocked]",)
        self.assertEqual(self.gaps(recording),
                         [(11, 1050 * MS, 550 * MS, stack), (11, 900 * MS, 40, stack)])


class WhereChainsStartAndEnd(Case):
    def stack(self, recording):
        sample, = self.samples(recording)
        return sample.stack, sample.unwind

    def test_a_precise_samples_leaf_is_its_exact_address(self):
        for name, chain, ip, expected in (
                ("skid", [USER, 0x1200, 0x1805], 0x1100, (0x1805, 0x1100)),
                ("into a callee", [USER, 0x1200, 0x1105, 0x1805], 0x1100, (0x1805, 0x1100)),
                ("into the kernel", [KERNEL, TEXT + 1, USER, 0x1200, 0x1805], 0x1100,
                 (0x1805, 0x1100)),
                ("in the kernel", [KERNEL, TEXT + 80, TEXT + 200, USER, 0x1200], TEXT + 1,
                 (0x1200, TEXT + 200, TEXT + 1))):
            recording = app()
            recording.sample(10, MS, chain, ip=ip, misc=synth.EXACT_IP,
                             mode=synth.IN_KERNEL if ip >= TEXT else synth.IN_USER)
            self.assertEqual(self.stack(recording)[0], at(*expected), name)

    def test_a_chain_ends_before_what_is_no_code(self):
        for junk in [0x2f6e69622f727375], [0x2] * 125, [0x20010], [0x7ffd1000, 0x1040]:
            recording = app()
            recording.mmap(10, 0x20000, 0x1000, "/app", protection=3)
            recording.sample(10, MS, [USER, 0x1010, 0x1020, *junk])
            self.assertEqual(self.stack(recording),
                             (("[truncated]",) + at(0x1020, 0x1010), "broken_chain"))

    def test_an_unknown_address_stays_where_mappings_may_be_missing(self):
        lossy, slow, partial = app(), app(), app(command="perf record -C 0 -g", cpus=4)
        one_thread = app(Event().having("mmap"), command="perf record -g --per-thread ./app")
        lossy.lost(MS, 1)
        slow.mmap(10, 0x20000, 0x1000, "/lib", misc=synth.MMAP_TIMEOUT)
        for recording in lossy, slow, partial, one_thread:
            recording.sample(10, 2 * MS, [USER, 0x1010, 0x7f0000001000, 0x1020])
            self.assertEqual(self.stack(recording),
                             (at(0x1020) + ("0x7f0000001000",) + at(0x1010), "unverified"))

    def test_an_off_cpu_stack_that_filled_its_buffer_is_cut(self):
        for depth, outcome in (31, "unverified"), (32, "too_deep"):
            recording = app(Event("offcpu-time", config=10, rate=1))
            recording.sample(10, 2**64 - 2**32, [USER] + [0x1010] * depth, period=MS)
            stack, unwind = self.stack(recording)
            self.assertEqual((unwind, stack[0] == "[truncated]"), (outcome, depth == 32))

    def test_old_and_late_mappings_do_not_stretch_the_recording(self):
        recording = app()
        recording.mmap(10, 0x20000, 0x100, "/jitted-10-1.so", time=MS)
        recording.sample(10, 9000 * MS, [USER, 0x1010])
        recording.sample(10, 10000 * MS, [USER, 0x1010])
        recording.mmap(10, 0x21000, 0x100, "/jitted-10-2.so", time=20000 * MS)
        path = recording.write(self.dir / "x.data")
        self.assertEqual(self.totals(path, "--time", "+0,+0.5"), {"cpu-clock": (1, MS)})
        self.assertEqual(self.report(path)["duration_ns"], 1000 * MS)

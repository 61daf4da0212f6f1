"""--stitch: what joins a cut stack to its callers, and what must not."""
import itertools
import random
import struct

import synth
from harness import Case, share
from synth import HARDWARE, MS, USER, USUAL, Event, Recording

COPY, FRAME, TOP = 256, 64, 0x7ffd00000000
BP_SP_IP = 0b111 << 6
CUT = "[truncated]"


def names(*calls):
    return tuple(hex(0x10000 + 16 * call) for call in calls)


class Copies(Case):
    """Calls are numbers, root first, in JIT code with frame pointers. A copy holds five of them."""

    def setUp(self):
        super().setUp()
        self.recording = Recording(Event(fields=USUAL | synth.REGS_USER | synth.STACK_USER,
                                         register_mask=BP_SP_IP, stack_size=COPY))
        self.times = itertools.count(MS, MS)
        self.recording.mmap(10, 0x10000, 0x100000, "//anon")

    def sample(self, *calls, thread=10, top=TOP, local=0):
        sp = top - FRAME * len(calls)
        stack = b"".join(
            struct.pack("<8Q", *[local] * 6, sp + FRAME * level + 112, 0x10000 + 16 * caller)
            for level, caller in enumerate(reversed(calls[:-1])))
        # The outermost frame pointer is zero.
        stack = stack[:-16] + bytes(8) + stack[-8:] + bytes(FRAME)
        ip = 0x10000 + 16 * calls[-1]
        self.recording.sample(thread, next(self.times), ip=ip, registers=[sp + 48, sp, ip],
                              stack=stack[:COPY])

    def stacks(self, *options):
        return [tuple(name for name in sample.stack if name != CUT)
                for sample in self.samples(self.recording, "stitch", *options)]

    def test_without_the_option_nothing_is_joined(self):
        self.sample(1, 2, 3, 4, 5)
        self.sample(1, 2, 3, 4, 5, 6, 7)
        self.assertEqual(self.samples(self.recording)[1].stack, (CUT,) + names(3, 4, 5, 6, 7))
        self.assertEqual(self.report("synthetic.data")["stitched_stacks"], 0)

    def test_joins_follow_each_other_from_earlier_and_later_samples(self):
        self.sample(*range(1, 9))
        self.sample(*range(1, 12))
        self.sample(*range(1, 6))
        self.assertEqual(self.stacks(), [names(*range(1, end)) for end in (9, 12, 6)])
        self.assertEqual(self.report("synthetic.data", "--stitch")["stitched_stacks"], 2)

    def test_sides_that_disagree_leave_it_cut(self):
        self.sample(1, 20, 3, 4, 5)
        self.sample(1, 20, 3, 4, 5, 6, 7, 8)
        self.sample(1, 30, 3, 4, 5)
        self.assertEqual(self.samples(self.recording, "stitch")[1].stack,
                         (CUT,) + names(3, 4, 5, 6, 7, 8))

    def test_slow_phases_each_get_their_own_caller(self):
        for caller in 20, 30:
            for _ in range(5):
                self.sample(1, caller, 3, 4, 5)
                self.sample(1, caller, 3, 4, 5, 6, 7)
            self.sample(1, caller, 3, 4, 5)
        self.assertEqual([stack[:3] for stack in self.stacks()],
                         [names(1, 20, 3)] * 11 + [names(1, 30, 3)] * 11)

    def test_callers_that_take_turns_unseen_are_not_guessed(self):
        generator = random.Random(1)
        for _ in range(300):
            for inner in (), (6, 7):
                self.sample(1, generator.choices((20, 30), (9, 1))[0], 3, 4, 5, *inner)
        self.assertEqual(set(self.stacks()[1::2]), {names(3, 4, 5, 6, 7)})

    def test_a_lone_donor_with_other_bytes_is_refused(self):
        for local, start in (1, 1), (2, 3):
            self.setUp()
            self.sample(1, 2, 3, 4, 5, 6, local=1)
            self.sample(1, 2, 3, 4, 5, 6, 7, local=local)
            self.assertEqual(self.stacks()[1], names(*range(max(start, 2), 8)))

    def test_a_frame_that_has_returned_needs_its_bytes_to_agree(self):
        for local, start in (1, 2), (2, 3):
            self.setUp()
            for calls, value in ((6, 1), (0, 0), (7, local), (0, 0), (6, 1)):
                self.sample(*range(1, calls + 1) or (1, 40), local=value)
            self.assertEqual(self.stacks()[2][-(8 - start):], names(*range(start, 8)))
            self.assertEqual(len(self.stacks()[2]) > 5, local == 1)

    def test_other_threads_stacks_and_programs_are_no_donors(self):
        deep, shallow = range(1, 8), range(1, 6)
        self.sample(*shallow, thread=(10, 11))
        self.sample(*shallow, top=TOP - 0x100000)
        self.sample(*deep)
        self.recording.comm(10, "next", next(self.times), is_exec=True)
        self.recording.mmap(10, 0x10000, 0x100000, "//anon", time=next(self.times))
        self.sample(*shallow)
        self.sample(*shallow, thread=(10, 12))
        self.recording.exit((10, 12), next(self.times))
        self.recording.fork((10, 12), 10, next(self.times))
        self.sample(*deep, thread=(10, 12))
        self.assertEqual(self.report(self.recording.write(self.dir / "x.data"),
                                     "--stitch")["stitched_stacks"], 0)

    def test_donors_in_other_batches_and_any_number_of_jobs(self):
        self.sample(*range(1, 6))
        for _ in range(17000):
            self.sample(*range(1, 8))
        path = self.recording.write(self.dir / "x.data")
        for jobs in 1, 2, 16:
            self.spconvert(path, "--stitch", f"-j{jobs}", "-o", f"{jobs}.spool")
        self.assertEqual(len({(self.dir / f"{n}.spool").read_bytes() for n in (1, 2, 16)}), 1)
        self.assertEqual(self.report("1.spool")["stitched_stacks"], 17000)


class Branches(Case):
    RING = 4

    def stacks(self, samples, *options):
        recording = Recording(Event("cycles", HARDWARE, fields=USUAL | synth.BRANCH_STACK,
                                    branch_type=1 << 11 | 1 << 17))
        recording.branch_depth(self.RING)
        for number, calls in enumerate(samples, 1):
            ring = [word for call in calls[::-1][:self.RING]
                    for word in (0x10000 + 16 * call, 0x20000 + call, 0)]
            recording.sample(10, number * MS, [USER, 0x10000],
                             branches=[len(ring) // 3, len(calls) % self.RING, *ring])
        return [sample.stack[:-1] for sample in self.samples(recording, *options)]

    def test_a_full_ring_is_cut(self):
        self.assertEqual(self.stacks([(1, 2, 3), (1, 2, 3, 4, 5)]),
                         [names(1, 2, 3), (CUT,) + names(2, 3, 4, 5)])

    def test_each_sample_hands_its_callers_to_the_next(self):
        samples = [tuple(range(1, end)) for end in (4, 6, 9, 11)]
        self.assertEqual(self.stacks(samples, "stitch"), [names(*calls) for calls in samples])

    def test_another_call_or_another_slot_is_no_match(self):
        for second in (1, 9, 3, 4, 5), (8, 1, 2, 3, 4, 5):
            self.assertEqual(self.stacks([(1, 2, 3), second], "stitch")[1],
                             (CUT,) + names(*second[-4:]))


class RealProgram(Case):
    def test_a_deep_recursion_reaches_main(self):
        data = self.record("--call-graph", "dwarf", self.compile("descent.c"))

        def rooted(stack):
            return "descend" in stack and "_start" in stack

        self.assertLess(share(self.folded(data), rooted), 0.6)
        stacks = self.folded(data, "--stitch")
        self.assertGreater(share(stacks, rooted), 0.9)
        for stack in filter(rooted, stacks):
            first, depth = stack.index("descend"), stack.count("descend")
            self.assertEqual(stack[first - 1:first + depth], ("main",) + ("descend",) * depth)
            self.assertLessEqual(depth, 64)

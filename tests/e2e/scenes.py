"""Built recordings that several test files share. Nothing is mapped, so names are addresses."""
import random

from synth import KERNEL, MS, USER, Event, Recording, sched_switch, sched_waking

T0 = 1000 * MS
WORK, SLEEP, DISK = ([USER, leaf, 0x1] for leaf in (0xa, 0xb, 0xc))
IDLE = [KERNEL, 0xffffffff81000000]


def busy_scene(count):
    """Three threads whose samples have many distinct stacks and periods."""
    generator = random.Random(count)
    recording = Recording()
    recording.comm(10, "app")
    for number in range(count):
        chain = [USER] + [generator.randrange(1, 500) for _ in range(4)]
        recording.sample((10, 10 + number % 3), T0 + number * MS, chain,
                         period=generator.randrange(MS, 2 * MS))
    return recording


def scheduled(*more_events, **options):
    """An empty recording of cpu-clock with switch records and both scheduling tracepoints."""
    return Recording(Event(**options).having("context_switch"), sched_switch(), sched_waking(),
                     *more_events)


def run(recording, thread, start, end, chain=SLEEP, state=1, cpu=0):
    """The thread works from `start` to `end`, in milliseconds, with a sample in each of them."""
    recording.switch(thread, T0 + start * MS, out=False, cpu=cpu)
    for now in range(start, end):
        recording.sample(thread, T0 + now * MS + MS // 2, WORK, cpu=cpu)
    if chain:
        recording.sched_switch(thread, T0 + end * MS - 1000, chain, state, cpu=cpu)
        recording.switch(thread, T0 + end * MS, out=True, preempted=not state, cpu=cpu)


def two_process_scene():
    """Times are milliseconds from T0.

    app/app (10) on CPU 0:    runs 0-10, sleeps, is woken at 28, runs 30-40 and exits.
    app/io (10, 11) on CPU 1: runs 0-5, waits for the disk, runs 20-25, is preempted,
                              runs 35-40 and exits.
    other (20) on CPU 1:      runs 5-20 with a page fault of period 7, and sleeps past the end.
    """
    recording = scheduled(Event("page-faults:u", config=2, rate=1))
    io = (10, 11)
    for thread, name in (10, "app"), (io, "io"):
        recording.comm(thread, name)
    recording.comm(20, "other", time=T0 + 5 * MS)
    run(recording, 10, 0, 10)
    run(recording, io, 0, 5, DISK, state=2, cpu=1)
    run(recording, 20, 5, 20, cpu=1)
    recording.sample(20, T0 + 6 * MS, DISK, event=3, period=7, cpu=1)
    run(recording, io, 20, 25, WORK, state=0, cpu=1)
    recording.sched_waking(0, T0 + 28 * MS, 10, IDLE)
    run(recording, 10, 30, 40, None)
    run(recording, io, 35, 40, None, cpu=1)
    recording.exit(io, T0 + 40 * MS, cpu=1)
    recording.exit(10, T0 + 40 * MS)
    return recording

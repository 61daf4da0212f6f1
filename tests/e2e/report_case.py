"""Recordings with known names and weights, for the tests of reports."""
import collections

from harness import TESTDATA, Case
from synth import KERNEL, MS, USER, Event, Recording, sched_switch, sched_waking

CODE, T0 = 0x10000, 1000 * MS
APP, WORKER, OTHER = (4_900_001, 4_900_001), (4_900_001, 4_900_002), (4_900_003, 4_900_003)
STEPS = TESTDATA / "steps.data"
HOSTILE = ["</script><script>alert(1)</script>", "<img src=x onerror=alert(1)>", "a\"b'c&amp;",
           "]]><!--", "`tick` ``two``", "operator|", "back\\|slash", "[link](x) *b* @me",
           "esc\x1b[31m\x07\uffff"]


def cleaned(name):
    return name.replace("\x1b", "\ufffd").replace("\x07", "\ufffd")


def self_and_total(stacks):
    """Each function's weights, from folded stacks."""
    own, total = collections.Counter(), collections.Counter()
    for (_, *stack), weight in stacks.items():
        own[stack[-1]] += weight
        total.update(dict.fromkeys(stack, weight))
    return {name: (own[name], weight) for name, weight in total.items()}


def calls(stacks, name, step):
    """The weight of a function's callers, with a step of -1, or of its callees, with 1."""
    found = collections.Counter()
    for (_, *stack), weight in stacks.items():
        found.update({stack[i + step]: weight for i, frame in enumerate(stack)
                      if frame == name and 0 <= i + step < len(stack)})
    return dict(found)


class Script(Recording):
    """A recording whose functions a perf map names. Stacks are lists of names from the root."""

    def __init__(self, *events, threads=((APP, "app"), (WORKER, "worker"), (OTHER, "other"))):
        super().__init__(*events)
        self.addresses = {}
        self.pids = sorted({pid for (pid, _), _ in threads})
        for thread, name in threads:
            self.comm(thread, name)
        for pid in self.pids:
            self.mmap(pid, CODE, 1 << 30, "//anon")

    def chain(self, stack):
        return [USER] + [self.addresses.setdefault(name, CODE + 16 * len(self.addresses)) + 8
                         for name in reversed(stack)]

    def work(self, thread, milliseconds, stack, **more):
        self.sample(thread, T0 + int(milliseconds * MS), self.chain(stack), **more)

    def wait(self, thread, start, end, stack, waker=None):
        self.sched_switch(thread, T0 + start * MS - 1000, self.chain(stack))
        self.switch(thread, T0 + start * MS, out=True)
        if waker is not None:
            self.sched_waking(waker, T0 + end * MS - 1000, thread[1], [KERNEL, 2**63], cpu=1)
        self.switch(thread, T0 + end * MS, out=False)

    def write(self, path):
        path.parent.mkdir(parents=True, exist_ok=True)
        lines = "".join(f"{start:x} 10 {name}\n" for name, start in self.addresses.items())
        for pid in self.pids:
            path.with_name(f"perf-{pid}.map").write_text(lines)
        return super().write(path)


class ReportCase(Case):
    def three_threads(self):
        """200 ms with recursion, uneven periods, and a function that two others call."""
        script = Script(Event(), Event("page-faults", config=2, rate=1))
        for now in range(201):
            stack = (["main", "parse", "copy"] if now < 100 else
                     ["main", "render"] + ["walk", "visit"] * (1 + now % 3) + ["copy"] * (now % 2))
            script.work(APP, now, stack, period=MS + now)
            if now % 2:
                script.work(WORKER, now, ["serve", "copy"][:1 + now % 4 // 2])
            if now % 10 == 0:
                script.work(OTHER, now, ["main", "idle"])
                script.work(APP, now, ["main", "parse"], event=1, period=3)
        return script.write(self.dir / "perf.data")

    def lock_waits(self):
        """In 100 ms, `app` waits for a row for 3 x 20 ms, and `worker` for a client for 30 ms."""
        script = Script(Event().having("context_switch"), sched_switch(), sched_waking())
        for thread in APP, WORKER:
            script.switch(thread, T0, out=False)
            script.work(thread, 1, ["main", "work"])
        for start in 10, 40, 70:
            script.wait(APP, start, start + 20, ["main", "lock_row", "epoll_wait"], OTHER)
        script.wait(WORKER, 50, 80, ["main", "read_query", "epoll_wait"], 0)
        script.work(APP, 100, ["main", "work"])
        return script.write(self.dir / "perf.data")

    def hostile(self, name="perf.data"):
        script = Script(threads=[(APP, "</title>`|<b>")])
        script.features.update(Recording(command="perf record -- </title><b>`x`|").features)
        for now, frame in enumerate(HOSTILE):
            script.work(APP, now, ["main", frame])
        return script.write(self.dir / name)

    def two_builds(self):
        """Returns the arguments that compare five runs a side.

        `parse` goes from 200 to 400 ms, `legacy` is removed, and `steady` differs only by noise.
        """
        arguments = []
        for side, counts in (("base", {"parse": 200, "legacy": 100, "steady": 300}),
                             ("new", {"parse": 400, "steady": 302})):
            for run in range(5):
                script = Script(Event(), threads=[(APP, "app")])
                leaves = [name for name, count in counts.items()
                          for _ in range(count + (run - 2) * (5 if name == "steady" else 1))]
                for now, leaf in enumerate(leaves):
                    script.work(APP, now, ["main", leaf])
                arguments.append(script.write(self.dir / f"{side}{run}" / "perf.data"))
        return [*arguments[:5], "--vs", *arguments[5:]]

"""Builds perf.data files record by record, for what no perf at hand can record.

    recording = Recording()
    recording.comm(10, "app")
    recording.mmap(10, 0x1000, 0x1000, "/app")
    recording.sample(10, MS, [USER, 0x1010, 0x1100])
    recording.write(folder / "perf.data")

A thread is a pid, or a (pid, tid) pair.
"""
import dataclasses
import struct

MS = 1_000_000

(IP, TID, TIME, ADDR, READ, CALLCHAIN, ID, CPU, PERIOD, STREAM_ID, RAW, BRANCH_STACK, REGS_USER,
 STACK_USER, WEIGHT, DATA_SRC, IDENTIFIER) = (1 << bit for bit in range(17))
CGROUP = 1 << 21
EXACT_IP, MMAP_TIMEOUT = 1 << 14, 1 << 12
USUAL = IDENTIFIER | IP | TID | TIME | CPU | PERIOD | CALLCHAIN

HYPERVISOR, KERNEL, USER, DEFERRED, GUEST, GUEST_KERNEL, GUEST_USER = (
    2**64 - n for n in (32, 128, 512, 640, 2048, 2176, 2560))
IN_KERNEL, IN_USER, IN_HYPERVISOR, IN_GUEST_KERNEL, IN_GUEST_USER = range(1, 6)

HARDWARE, SOFTWARE, TRACEPOINT = range(3)
READ_TIMES, READ_ID, READ_GROUP, READ_LOST = 3, 4, 8, 16
FLAG_BITS = {"inherit": 1, "exclude_user": 4, "exclude_kernel": 5, "exclude_hv": 6, "freq": 10,
             "enable_on_exec": 12, "sample_id_all": 18, "exclude_guest": 20, "use_clockid": 25,
             "context_switch": 26, "write_backward": 27, "mmap": 8, "defer_callchain": 38}

SCHED_SWITCH_FIELDS = [("char prev_comm[16]", 16), ("pid_t prev_pid", 4), ("int prev_prio", 4),
                       ("long prev_state", 8), ("char next_comm[16]", 16), ("pid_t next_pid", 4),
                       ("int next_prio", 4)]
SCHED_WAKING_FIELDS = [("char comm[16]", 16), ("pid_t pid", 4), ("int prio", 4),
                       ("int target_cpu", 4)]


@dataclasses.dataclass
class Event:
    """An attr. `layout` lists a tracepoint's (declaration, size) fields."""
    name: str = "cpu-clock"
    type: int = SOFTWARE
    config: int = 0
    rate: int = MS
    fields: int = USUAL
    flags: tuple = ("sample_id_all", "exclude_guest")
    read_format: int = 0
    branch_type: int = 0
    register_mask: int = 0
    stack_size: int = 0
    clock: int = 0
    max_stack: int = 0
    size: int = 128
    layout: list = None
    ids: tuple = ()

    def having(self, *flags):
        return dataclasses.replace(self, flags=self.flags + flags)


def tracepoint(name, config, layout, **more):
    return Event(name, TRACEPOINT, config, **{"rate": 1, "fields": USUAL | RAW, **more},
                 layout=layout)


def sched_switch(**more):
    return tracepoint("sched:sched_switch", 301, SCHED_SWITCH_FIELDS, **more)


def sched_waking(**more):
    return tracepoint("sched:sched_waking", 302, SCHED_WAKING_FIELDS, **more)


def padded(text, multiple=8):
    data = (text.encode() if isinstance(text, str) else text) + b"\0"
    return data + bytes(-len(data) % multiple)


def ids_of(thread):
    return thread if isinstance(thread, tuple) else (thread, thread)


def zstd_frame(data, finished=True):
    """A zstd frame of raw blocks. perf never finishes its frame."""
    frame = b"\x28\xb5\x2f\xfd\x00\x58"
    for start in range(0, len(data), 4096):
        block = data[start:start + 4096]
        frame += struct.pack("<I", len(block) << 3)[:3] + block
    return frame + (b"\1\0\0" if finished else b"")


class Recording:
    def __init__(self, *events, order="<", command="perf record -g ./app", arch="x86_64", cpus=2):
        self.order = order
        self.events = [dataclasses.replace(event, ids=event.ids or (100 + number,))
                       for number, event in enumerate(events or (Event(),))]
        self.records = []
        self.features = {3: self.string("synthetic"), 4: self.string("1.0.0-synthetic"),
                         6: self.string(arch), 7: self.pack("II", cpus, cpus),
                         11: self.pack("I", len(command.split()))
                         + b"".join(self.string(word) for word in command.split())}
        if all(event.name for event in self.events):
            self.features[12] = self.event_names()
        if any(event.layout for event in self.events):
            self.features[1] = self.tracing_data()

    def pack(self, layout, *values):
        return struct.pack(self.order + layout, *values)

    def words(self, values):
        return self.pack(f"{len(values)}Q", *values)

    def string(self, text):
        return self.pack("I", len(padded(text))) + padded(text)

    def attr(self, event):
        flags = sum(1 << (FLAG_BITS[flag] if self.order == "<" else 63 - FLAG_BITS[flag])
                    for flag in set(event.flags))
        attr = self.pack("II5Q24xQQIi12xH", event.type, event.size, event.config, event.rate,
                         event.fields, event.read_format, flags, event.branch_type,
                         event.register_mask, event.stack_size, event.clock, event.max_stack)
        return attr.ljust(event.size, b"\0")[:event.size]

    def event_names(self):
        return self.pack("II", len(self.events), self.events[0].size) + b"".join(
            self.attr(event) + self.pack("I", len(event.ids)) + self.string(event.name)
            + self.words(event.ids) for event in self.events)

    def tracing_data(self):
        traced = [event for event in self.events if event.layout]
        data = b"\x17\x08\x44tracing0.6\0" + self.pack("BBI", self.order == ">", 8, 4096)
        data += b"header_page\0" + bytes(8) + b"header_event\0" + bytes(8)
        data += self.pack("II", 0, len(traced))
        for event in traced:
            system, name = event.name.split("/")[0].split(":")[:2]
            text = f"name: {name}\nID: {event.config}\nformat:\n"
            offset = 0
            for number, (declaration, size) in enumerate(
                    [("unsigned int common_type", 4), ("int common_pid", 4)] + event.layout):
                signed = int(not declaration.startswith("u") and "*" not in declaration)
                text += "\n" * (number == 2)
                text += f"\tfield:{declaration};\toffset:{offset};\tsize:{size};"
                text += f"\tsigned:{signed};\n"
                offset += size
            text += '\nprint fmt: "%d", REC->common_pid\n'
            data += system.encode() + b"\0" + self.pack("IQ", 1, len(text)) + text.encode()
        return padded(data + bytes(16))

    def encode(self, kind, body, misc=0):
        return self.pack("IHH", kind, misc, 8 + len(body)) + body

    def add(self, kind, body=b"", misc=0):
        self.records.append(self.encode(kind, body, misc))

    def present(self, event, parts):
        return b"".join(data for field, data in parts if event.fields & field)

    def add_side_band(self, kind, body, thread, time, misc=0, cpu=0, event=0):
        event = self.events[event]
        own_id = self.pack("Q", event.ids[0])
        trailer = self.present(event, [
            (TID, self.pack("ii", *ids_of(thread))), (TIME, self.pack("Q", time)), (ID, own_id),
            (STREAM_ID, own_id), (CPU, self.pack("II", cpu, 0)), (IDENTIFIER, own_id)])
        self.add(kind, body + trailer * ("sample_id_all" in event.flags), misc)

    def comm(self, thread, name, time=0, is_exec=False, **more):
        self.add_side_band(3, self.pack("ii", *ids_of(thread)) + padded(name), thread, time,
                           is_exec << 13, **more)

    def mmap(self, thread, start, size, path, time=0, offset=0, build_id=None, inode=0,
             mode=IN_USER, protection=5, misc=0, shared=False):
        identity = (self.pack("B3x20s", len(build_id), build_id) if build_id
                    else self.pack("IIQQ", 0, 0, inode, 0))
        body = (self.pack("iiQQQ", *ids_of(thread), start, size, offset) + identity
                + self.pack("II", protection, 1 if shared else 2) + padded(path))
        self.add_side_band(10, body, thread, time, mode | misc | bool(build_id) << 14)

    def kernel(self, start, size, symbol="_text", **more):
        self.mmap(-1, start, size, "[kernel.kallsyms]" + symbol, offset=start, mode=IN_KERNEL,
                  **more)

    def ksymbol(self, start, size, name, time=0, removed=False):
        self.add_side_band(17, self.pack("QIHH", start, size, 1, removed) + padded(name), 0, time)

    def add_task(self, kind, thread, parent, time, **more):
        (pid, tid), (parent_pid, parent_tid) = ids_of(thread), ids_of(parent)
        self.add_side_band(kind, self.pack("4iQ", pid, parent_pid, tid, parent_tid, time),
                           parent if kind == 7 else thread, time, **more)

    def fork(self, thread, parent, time, **more):
        self.add_task(7, thread, parent, time, **more)

    def exit(self, thread, time, **more):
        self.add_task(4, thread, 1, time, **more)

    def switch(self, thread, time, out, preempted=False, other=None, **more):
        """With `other`, the record is a CPU-wide one."""
        body = b"" if other is None else self.pack("ii", *ids_of(other))
        self.add_side_band(14 if other is None else 15, body, thread, time,
                           out << 13 | preempted << 14, **more)

    def lost(self, time, count, **more):
        self.add_side_band(2, self.pack("QQ", self.events[0].ids[0], count), -1, time, **more)

    def throttle(self, thread, time, begins=True, **more):
        own_id = self.events[0].ids[0]
        self.add_side_band(5 if begins else 6, self.pack("3Q", time, own_id, own_id), thread, time,
                           **more)

    def deferred(self, thread, time, cookie, addresses):
        self.add_side_band(22, self.words([cookie, len(addresses), *addresses]), thread, time)

    def cgroup(self, number, path, time=0):
        self.add_side_band(19, self.pack("Q", number) + padded(path), 0, time)

    def branch_depth(self, depth):
        """States how many entries the processor's LBR ring has."""
        self.features[28] = self.pack("I", 1) + self.string("branches") + self.string(str(depth))

    def thread_map(self, tids):
        """Lists the threads that perf watches; [-1] stands for whole CPUs."""
        self.add(73, self.pack("Q", len(tids)) + b"".join(self.pack("q16x", tid) for tid in tids))

    def round(self):
        self.add(68)

    def sample(self, thread, time, chain=(), event=0, period=None, cpu=0, ip=None, mode=None,
               counters=(), raw=b"", branches=(), registers=None, abi=2, stack=b"", tail=b"",
               cgroup=0, misc=0):
        """`counters` and `branches` are their fields' words; `tail` follows the stack copy."""
        event = self.events[event]
        if DEFERRED in chain and "defer_callchain" not in event.flags:
            event.flags += ("defer_callchain",)
        if ip is None:
            ip = next((entry for entry in chain if entry < 2**64 - 4096), 0)
        if mode is None:
            mode = IN_KERNEL if KERNEL in chain[:1] else IN_USER
        own_id = self.pack("Q", event.ids[0])
        raw += bytes(-(4 + len(raw)) % 8)
        copy = self.pack("Q", 0)
        if registers is not None and event.stack_size:
            copy = (self.pack("Q", event.stack_size) + stack.ljust(event.stack_size, b"\xaa")
                    + self.pack("Q", len(stack)))
        self.add(9, self.present(event, [
            (IDENTIFIER, own_id), (IP, self.pack("Q", ip)), (TID, self.pack("ii", *ids_of(thread))),
            (TIME, self.pack("Q", time)), (ADDR, bytes(8)), (ID, own_id), (STREAM_ID, own_id),
            (CPU, self.pack("II", cpu, 0)),
            (PERIOD, self.pack("Q", event.rate if period is None else period)),
            (READ, self.words(counters)), (CALLCHAIN, self.words([len(chain), *chain])),
            (RAW, self.pack("I", len(raw)) + raw), (BRANCH_STACK, self.words(branches)),
            (REGS_USER, self.words([0] if registers is None else [abi, *registers])),
            (STACK_USER, copy)]) + tail + self.present(event, [(CGROUP, self.pack("Q", cgroup))]),
            mode | misc)

    def event_named(self, name):
        return next(n for n, event in enumerate(self.events) if event.name.startswith(name))

    def sched_switch(self, thread, time, chain=(), state=1, to=0, kernel_id=None, **more):
        own = ids_of(thread)[1] if kernel_id is None else kernel_id
        raw = self.pack("8x16siiq16sii", b"from", own, 120, state, b"to", to, 120)
        self.sample(thread, time, chain, self.event_named("sched:sched_switch"), raw=raw, **more)

    def sched_waking(self, thread, time, woken, chain=(), **more):
        raw = self.pack("8x16siii", b"woken", woken, 120, 0)
        self.sample(thread, time, chain, self.event_named("sched:sched_waking"), raw=raw, **more)

    def compress(self, kind=81, piece=1000):
        """Packs the records as `perf record -z` does, cutting through them."""
        frame = zstd_frame(b"".join(self.records), finished=False)
        self.records = []
        for start in range(0, len(frame), piece):
            data = frame[start:start + piece]
            self.add(kind, data if kind == 81 else self.pack("Q", len(data)) + padded(data))

    def magic(self):
        return b"PERFILE2" if self.order == "<" else b"2ELIFREP"

    def as_file(self, long_size=8):
        ids = [self.words(event.ids) for event in self.events]
        attrs, offset = b"", 104
        for event, own in zip(self.events, ids):
            attrs += self.attr(event) + self.pack("QQ", offset, len(own))
            offset += len(own)
        data = b"".join(self.records)
        bits = sum(1 << feature for feature in self.features)
        bitmap = b"".join(self.pack("Q" if long_size == 8 else "I",
                                    bits >> shift & (1 << 8 * long_size) - 1)
                          for shift in range(0, 256, 8 * long_size))
        header = self.magic() + self.pack("8Q", 104, len(attrs) // len(ids), offset, len(attrs),
                                          offset + len(attrs), len(data), 0, 0) + bitmap
        table, offset = b"", offset + len(attrs) + len(data) + 16 * len(self.features)
        sections = [self.features[feature] for feature in sorted(self.features)]
        for section in sections:
            table += self.pack("QQ", offset, len(section))
            offset += len(section)
        return b"".join([header, *ids, attrs, data, table, *sections])

    def as_pipe(self):
        parts = [self.magic(), self.pack("Q", 16)]
        parts += [self.encode(64, self.attr(event) + self.words(event.ids))
                  for event in self.events]
        for feature, section in sorted(self.features.items()):
            parts.append(self.encode(66, self.pack("II", len(section), 0)) + section if feature == 1
                         else self.encode(80, self.pack("Q", feature) + section))
        return b"".join(parts + self.records)

    def write(self, path):
        path.write_bytes(self.as_file())
        return path

"""stackpulse's spool format, written and read as plainly as its rules allow."""
import collections
import io

ROOT = 2**32 - 1
USER, KERNEL, TRUNCATED = 1, 3, 5

Module = collections.namedtuple("Module", "pid start end offset inode device is_kernel path")
Sample = collections.namedtuple("Sample", "time pid tid frames")
Frame = collections.namedtuple("Frame", "is_kernel address path offset")


def unsigned(value):
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + unsigned(value >> 7)


def zigzag(value):
    return 2 * value if value >= 0 else -2 * value - 1


class Spool:
    def __init__(self, version=3, start_us=0, interval_us=1000):
        self.version = version
        self.data = bytearray(b"SPULSE%d\0" % version + unsigned(start_us) + unsigned(interval_us))
        self.counts = collections.Counter()
        self.threads = {}
        self.time = 0

    def add(self, tag, *numbers):
        self.data += bytes([tag]) + b"".join(map(unsigned, numbers))

    def define(self, tag, *numbers):
        self.add(tag, self.counts[tag], *numbers)
        self.counts[tag] += 1
        return self.counts[tag] - 1

    def module(self, pid, start, end, path, offset=0, inode=0, device=(0, 0), is_kernel=False):
        path = path if isinstance(path, bytes) else str(path).encode()
        index = self.define(1, zigzag(pid), start, end, offset, inode,
                            *((*device, 0) if self.version >= 3 else ()), is_kernel, len(path))
        self.data += path
        return index

    def frame(self, address, tag=USER, module=None):
        return self.define(2, tag if module is None else 2 * module, address)

    def stack(self, frames, prefix=ROOT):
        """Takes frames from the root to the leaf."""
        for frame in frames:
            prefix = self.define(3, prefix, frame)
        return prefix

    def sample(self, pid, stack, tid=None, delta=1_000_000):
        ids = zigzag(pid), tid or pid
        if ids not in self.threads:
            self.threads[ids] = self.define(4, *ids)
        self.time += delta
        self.add(5, zigzag(delta), self.threads[ids], stack)

    def samples(self, pid, frames, count=1):
        stack = self.stack(frames)
        for _ in range(count):
            self.sample(pid, stack)

    def deactivate_process(self, pid):
        self.add(7, zigzag(pid))

    def deactivate(self, module):
        self.add(8, module)

    def save(self, path):
        path.write_bytes(self.data)
        return path


class Decoded:
    """Reads a whole, sound spool, and raises on anything else. None stands for the marker."""

    def __init__(self, data):
        self.file = io.BytesIO(data)
        self.version = [b"SPULSE%d\0" % n for n in (1, 2, 3)].index(self.file.read(8)) + 1
        self.start_us, self.interval_us = self.unsigned(), self.unsigned()
        self.modules, self.frames, self.stacks, self.threads, self.samples = [], [], [], [], []
        self.active = ()
        self.time = 0
        readers = {1: self.read_module, 2: self.read_frame, 3: self.read_stack, 4: self.read_thread,
                   5: self.read_sample, 7: self.deactivate_process, 8: self.deactivate}
        while tag := self.file.read(1):
            readers[tag[0]]()

    def unsigned(self):
        byte = self.file.read(1)[0]
        value = byte if byte < 128 else byte - 128 + (self.unsigned() << 7)
        assert value < 2**64
        return value

    def signed(self):
        value = self.unsigned()
        return -(value + 1) // 2 if value % 2 else value // 2

    def read_module(self):
        assert self.unsigned() == len(self.modules)
        head = self.signed(), self.unsigned(), self.unsigned(), self.unsigned(), self.unsigned()
        device = tuple(self.unsigned() for _ in range(3 if self.version == 3 else 0))[:2]
        self.active += (len(self.modules),)
        self.modules.append(Module(*head, device, self.file.read(1) != b"\0",
                                   self.file.read(self.unsigned()).decode()))

    def read_frame(self):
        assert self.unsigned() == len(self.frames)
        tag, address = self.unsigned(), self.unsigned()
        assert tag != TRUNCATED or address == 0
        if tag % 2 == 0:
            module = self.modules[tag // 2]
            assert 0 <= address - module.offset < module.end - module.start
        self.frames.append((tag, address, self.active))

    def read_stack(self):
        assert self.unsigned() == len(self.stacks)
        prefix = self.unsigned()
        self.stacks.append((() if prefix == ROOT else self.stacks[prefix]) +
                           (self.frames[self.unsigned()],))

    def read_thread(self):
        assert self.unsigned() == len(self.threads)
        self.threads.append((self.signed(), self.unsigned()))

    def read_sample(self):
        self.time += self.signed()
        pid, tid = self.threads[self.unsigned()]
        frames = tuple(self.resolve(pid, *frame) for frame in self.stacks[self.unsigned()])
        self.samples.append(Sample(self.time, pid, tid, frames))

    def deactivate_process(self):
        pid = self.signed()
        self.active = tuple(i for i in self.active
                            if self.modules[i].is_kernel or self.modules[i].pid != pid)

    def deactivate(self):
        gone = self.unsigned()
        self.active = tuple(i for i in self.active if i != gone)

    def resolve(self, pid, tag, address, active):
        if tag == TRUNCATED:
            return None
        if tag % 2 == 0:
            m = self.modules[tag // 2]
            return Frame(m.is_kernel, address - m.offset + m.start, m.path, address)
        is_kernel = bool(tag & 2)
        for m in (self.modules[i] for i in reversed(active)):
            is_owner = m.is_kernel if is_kernel else not m.is_kernel and m.pid == pid
            if is_owner and m.start <= address < m.end:
                return Frame(is_kernel, address, m.path, address - m.start + m.offset)
        return Frame(is_kernel, address, None, None)

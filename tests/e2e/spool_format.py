"""A second reader of spools, written from doc/spool-format.md, and a writer of chunks."""
import collections
import ctypes
import ctypes.util
import struct
import zlib

HEADER = b"SPCSPOOL\2\0\0\0"
FIRST_HEADER = b"SPCSPOOL\1\0\0\0"
TABLES, TIMELINE, END = 1, 3, 5
Chunk = collections.namedtuple("Chunk", "kind offset size records")


def unpack_zstd(data, size):
    library = ctypes.CDLL(ctypes.util.find_library("zstd"))
    output = ctypes.create_string_buffer(size)
    assert library.ZSTD_decompress(output, ctypes.c_size_t(size), data,
                                   ctypes.c_size_t(len(data))) == size
    return output.raw


def chunks(spool):
    assert spool.startswith((HEADER, FIRST_HEADER))
    offset, sequence = len(HEADER), 0
    while offset < len(spool):
        magic, kind, codec, number, stored, raw, checksum, own_checksum = struct.unpack_from(
            "<4sBBHIIII", spool, offset)
        payload = spool[offset + 24:offset + 24 + stored]
        assert (magic, number) == (b"\x89SPC", sequence)
        assert (own_checksum, checksum) == (zlib.crc32(spool[offset:offset + 20]),
                                            zlib.crc32(payload))
        yield Chunk(kind, offset, 24 + stored, unpack_zstd(payload, raw) if codec else payload)
        offset, sequence = offset + 24 + stored, sequence + 1


def assemble(contents):
    """Makes a spool of (kind, records) pairs."""
    spool = HEADER
    for sequence, (kind, records) in enumerate(contents):
        header = struct.pack("<4sBBHIII", b"\x89SPC", kind, 0, sequence, len(records), len(records),
                             zlib.crc32(records))
        spool += header + struct.pack("<I", zlib.crc32(header)) + records
    return spool


def uncompressed(spool):
    return assemble((chunk.kind, chunk.records) for chunk in chunks(spool))


class Fields:
    def __init__(self, data):
        self.data, self.at = data, 0

    def __bool__(self):
        return self.at < len(self.data)

    def u(self):
        value = shift = 0
        while True:
            byte = self.data[self.at]
            self.at += 1
            value, shift = value | (byte & 0x7f) << shift, shift + 7
            if byte < 0x80:
                return value

    def s(self):
        value = self.u()
        return value >> 1 ^ -(value & 1)

    def bytes(self):
        size = self.u()
        self.at += size
        return self.data[self.at - size:self.at]

    def text(self):
        return self.bytes().decode()


def records(chunk):
    fields = Fields(chunk.records)
    while fields:
        yield fields.u(), Fields(fields.bytes())


def weights(spool):
    """The weight of each (event, thread name, root, ..., leaf), by the symbols' names."""
    events, sources, names, strings, frames, nodes, tasks = {}, {}, {}, [""], [], [], []
    samples = []
    for chunk in chunks(spool):
        weight = 0
        for kind, fields in records(chunk):
            if kind == 5:
                event = fields.u()
                events[event] = fields.text()
            elif kind == 7:
                source = fields.u()
                sources[source] = fields.u()
            elif kind == 11:
                bits, _, offset = fields.u(), fields.u(), fields.u()
                frames.append(("[truncated]", "[no stack]", "[blocked]", "[preempted]")[offset]
                              if bits & 16 else None)
            elif kind == 13:
                while fields:
                    distance = fields.u()
                    nodes.append((nodes[-distance] if distance else ()) + (fields.u(),))
            elif kind == 19:
                fields.u()
                tasks.append(fields.text())
            elif kind == 21:
                strings.append(fields.text())
            elif kind == 23:
                frame, _, _ = fields.u(), fields.u(), fields.u()
                names[frame] = strings[fields.u()]
            elif kind in (65, 67):
                fields.s()
                if kind == 65:
                    weight += fields.s()
                own = weight if kind == 65 else fields.u()
                source, task, _, _, stack = (fields.u() - 1 for _ in range(5))
                samples.append((source, task, stack, own))
    totals = collections.Counter()
    for source, task, stack, weight in samples:
        totals[(events[sources[source]], tasks[task],
                *(frames[frame] or names.get(frame) for frame in nodes[stack]))] += weight
    return totals

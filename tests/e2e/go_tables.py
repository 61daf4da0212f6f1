"""Tiny Go programs that are nothing but their tables, in the layout of any release."""
import struct

BASE, TEXT, DATA = 0x400000, 0x401000, 0x402000
BUILD_ID = bytes(range(1, 21))
MAGIC = {16: 0xfffffffa, 18: 0xfffffff0, 20: 0xfffffff1, 27: 0xfffffff1}
TREE_BASE_WORD = {18: 38, 20: 40, 27: 43}
NAMES = b"\0main.leaf\0main.outer\0main.mix\0"


def varint(value):
    return bytes([value & 0x7f | 0x80]) + varint(value >> 7) if value > 0x7f else bytes([value])


def pc_table(runs):
    """Each run is a value and a number of bytes."""
    table, before = b"", -1
    for value, size in runs:
        change, before = value - before, value
        table += varint(change << 1 ^ change >> 63) + varint(size)
    return table + b"\0"


def program(release, depth=1, order="<", word=8, relocated=False):
    """main.leaf has the first 16 bytes of code, at a.go:5. main.outer follows.

    Its byte N, up to `depth`, lies N inlined calls of main.mix deep, at b.go:100+N; its first is at
    a.go:100. If `relocated`, the pointers are only in relocations, as lld leaves them.
    """
    def pack(fields, *values):
        return struct.pack(order + fields.replace("W", "Q" if word == 8 else "I"), *values)

    def name(text):
        return NAMES.index(text)

    size, reference = depth + 1, "W" if release == 16 else "I"
    origin = TEXT if release == 16 else 0
    tables = [pc_table(runs) for runs in (
        [(0, 16)], [(5, 16)], [(0, 1), (1, depth)], [(100 + at, 1) for at in range(size)],
        [(at - 1, 1) for at in range(size)])]
    at = [1 + sum(map(len, tables[:index])) for index in range(len(tables))]
    tree = b"".join(pack("4xIII", name(b"main.mix"), call, 90) if release >= 20
                    else pack("12xII", name(b"main.mix"), call) for call in range(depth))

    def record(entry, text, files, lines, inlined):
        head = (pack(reference + "I8x5I", origin + entry, name(text), at[0], files, lines, 3, 0)
                + (pack("I", lines and 80) if release >= 20 else b"")
                + pack("3xB3I", 4, 0, 0, inlined))
        none = 0 if release == 16 else 0xffffffff
        head += bytes(-len(head) % len(pack(reference, 0)))
        return head + pack(4 * reference, none, none, none,
                           (DATA if release == 16 else 0) if inlined else none)

    leaf = record(0, b"main.leaf", at[0], at[1], 0)
    first = len(pack(6 * reference, *[0] * 6))
    functions = (pack(6 * reference, origin, first, origin + 16, first + len(leaf),
                      origin + 16 + size, 0)
                 + leaf + record(16, b"main.outer", at[2], at[3], at[4]))
    parts = [NAMES, pack("2I", 0, 5), b"a.go\0b.go\0", b"\0" + b"".join(tables), functions]
    parts = [part + bytes(-len(part) % 8) for part in parts]
    offsets = [96 + sum(map(len, parts[:index])) for index in range(len(parts))]
    counts = [2, 2] if release == 16 else [2, 2, 0]
    header = pack("IxxBB" + "W" * (len(counts) + 5), MAGIC[release], 1, word, *counts, *offsets)
    data = tree + bytes(-len(tree) % 8)
    table_address = DATA + len(data)
    data += header.ljust(96, b"\0") + b"".join(parts)

    module = [0] * 48
    pointers = {0: table_address, 20: TEXT, 21: TEXT + 16 + size, 22: TEXT, 35: table_address}
    for index, (offset, part) in enumerate(zip(offsets, parts)):
        pointers[1 + 3 * index] = table_address + offset
        module[2 + 3 * index:4 + 3 * index] = len(part), len(part)
    if release != 16:
        pointers.update({TREE_BASE_WORD[release] - 1: table_address, TREE_BASE_WORD[release]: DATA})
    relocations = b""
    for index, pointer in pointers.items():
        if relocated:
            relocations += pack("WWW", DATA + len(data) + index * word, 8, pointer)
        else:
            module[index] = pointer
    return elf(pack, order, word, data + pack("48W", *module), relocations)


def elf(pack, order, word, data, relocations):
    """Addresses are BASE plus the offset in the file."""
    names = b"\0.noptrdata\0.rela\0"
    note = pack("3I", 4, len(BUILD_ID), 3) + b"GNU\0" + BUILD_ID
    start, end = DATA - BASE, DATA - BASE + len(data)
    sections = [(0, 0, 0, 0, 0, 0), (0, 3, 0, 0, 0x800, len(names)),
                (0, 7, 0, 0, 0x700, len(note)),
                (1, 1, 3, DATA, start, len(data)), (12, 4, 2, 0, end, len(relocations))]
    segment = (pack("II6Q", 1, 7, 0, BASE, BASE, end, end, 0x1000) if word == 8
               else pack("8I", 1, 0, BASE, BASE, end, end, 7, 0x1000))
    table = b"".join(pack("IIWWWWIIWW", *section, 0, 0, 0, 0) for section in sections)
    header = (b"\x7fELF" + bytes([word // 4, 1 if order == "<" else 2, 1]) + bytes(9)
              + pack("HHIWWWI6H", 3, 62, 1, TEXT, 0x100, 0x200, 0, 40 + 3 * word, len(segment), 1,
                     len(table) // len(sections), len(sections), 1))
    front = (header.ljust(0x100, b"\0") + segment).ljust(0x200, b"\0") + table
    front = front.ljust(0x700, b"\0") + note
    return (front.ljust(0x800, b"\0") + names).ljust(start, b"\0") + data + relocations

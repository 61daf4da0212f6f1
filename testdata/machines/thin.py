"""Keeps every fourth sample of each recording, and replaces the file with an .xz of that."""
import lzma
import struct
import sys
from pathlib import Path

SAMPLE = 9
HEADER_DATA, HEADER_FEATURES = 40, 72


def thin(data: bytes) -> bytes:
    order = "<" if data.startswith(b"PERFILE2") else ">"
    start, size = struct.unpack_from(order + "QQ", data, HEADER_DATA)
    kept, at, samples = bytearray(data[:start]), start, 0
    while at < start + size:
        kind, _, length = struct.unpack_from(order + "IHH", data, at)
        samples += kind == SAMPLE
        if kind != SAMPLE or samples % 4 == 0:
            kept += data[at:at + length]
        at += length
    removed = at - len(kept)
    struct.pack_into(order + "Q", kept, HEADER_DATA + 8, size - removed)
    for _ in range(bin(int.from_bytes(data[HEADER_FEATURES:][:32], "big")).count("1")):
        offset, length = struct.unpack_from(order + "QQ", data, at)
        kept += struct.pack(order + "QQ", offset - removed, length)
        at += 16
    return bytes(kept) + data[at:]


for path in map(Path, sys.argv[1:]):
    path.with_suffix(".data.xz").write_bytes(lzma.compress(thin(path.read_bytes())))
    path.unlink()

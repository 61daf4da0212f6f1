"""Keeps CPython busy with varied work: mixed.py CPU_SECONDS."""
import ast
import collections
import csv
import dataclasses
import datetime
import decimal
import difflib
import fractions
import hashlib
import heapq
import inspect
import io
import itertools
import json
import marshal
import os
import pickle
import random
import re
import statistics
import sys
import tempfile
import textwrap
import time
import tokenize
import zlib
from collections.abc import Callable, Iterator
from xml.etree import ElementTree

RANDOM = random.Random(1)
SOURCES = [inspect.getsource(module) for module in (csv, fractions, heapq, textwrap)]
WORDS = re.findall(r"[a-z]{3,}", " ".join(SOURCES))


@dataclasses.dataclass(order=True)
class Order:
    day: datetime.date
    customer: str
    price: decimal.Decimal


def document(depth: int) -> object:
    if depth == 0:
        return RANDOM.choice([RANDOM.random(), RANDOM.getrandbits(70), RANDOM.choice(WORDS), None])
    if depth % 2:
        return [document(depth - 1) for _ in range(RANDOM.randint(2, 6))]
    return {word: document(depth - 1) for word in RANDOM.sample(WORDS, 4)}


def serialize() -> object:
    value = json.loads(json.dumps(document(5), sort_keys=True))
    return repr(pickle.loads(pickle.dumps(value))), json.dumps(value, indent=1)


def compile_source() -> object:
    tree = ast.parse(RANDOM.choice(SOURCES))
    return marshal.dumps(compile(tree, "source", "exec")), ast.unparse(tree)


def search_text() -> object:
    source = RANDOM.choice(SOURCES)
    pattern = re.compile("|".join(rf"\b{word}\w*" for word in RANDOM.sample(WORDS, 8)), re.I)
    edited = pattern.sub(lambda match: match[0].upper(), source)
    tokens = tokenize.generate_tokens(io.StringIO(edited[:4000]).readline)
    return (list(difflib.unified_diff(source.splitlines(), edited.splitlines())),
            list(itertools.islice(tokens, 3)), textwrap.fill(edited[:4000]))


def keep_books() -> object:
    first = datetime.date(2020, 1, 1)
    orders = sorted(Order(first + datetime.timedelta(RANDOM.randrange(99)), RANDOM.choice(WORDS),
                          decimal.Decimal(RANDOM.randrange(10**6)) / 100) for _ in range(600))
    table = io.StringIO()
    csv.writer(table).writerows((f"{o.day:%d %b %Y}", o.customer, o.price) for o in orders)
    totals = collections.defaultdict(list)
    for _, customer, price in csv.reader(table.getvalue().splitlines()):
        totals[customer[0]].append(fractions.Fraction(price))
    return {letter: statistics.mean(prices) for letter, prices in totals.items()}


def find_paths() -> object:
    seen: dict[tuple[int, int], float] = {}
    frontier = [(0.0, (0, 0))]
    while len(seen) < 2000:
        cost, (x, y) = heapq.heappop(frontier)
        if seen.setdefault((x, y), cost) == cost:
            for step in ((x + 1, y), (x - 1, y), (x, y + 1), (x, y - 1)):
                heapq.heappush(frontier, (cost + RANDOM.expovariate(1), step))
    return max(seen.values())


def queens(size: int, placed: tuple[int, ...] = ()) -> Iterator[tuple[int, ...]]:
    if len(placed) == size:
        yield placed
    for column in set(range(size)).difference(placed):
        if all(abs(column - other) != len(placed) - row for row, other in enumerate(placed)):
            yield from queens(size, (*placed, column))


def mark_up() -> object:
    nodes = [ElementTree.Element("root")]
    for word in RANDOM.sample(WORDS, 800):
        nodes.append(ElementTree.SubElement(RANDOM.choice(nodes), word, size=str(len(word))))
    return ElementTree.fromstring(ElementTree.tostring(nodes[0])).findall(".//*[@size='4']")


def store_files() -> object:
    with tempfile.TemporaryDirectory() as folder:
        for index, source in enumerate(SOURCES):
            with open(os.path.join(folder, str(index)), "w+b") as file:
                file.write(zlib.compress(source.encode()))
                file.seek(0)
                digest = hashlib.sha256(zlib.decompress(file.read())).digest()
    return str(pow(int.from_bytes(digest, "big"), 65537, 10**900 + 7))


TASKS: list[Callable[[], object]] = [serialize, compile_source, search_text, keep_books, find_paths,
                                     lambda: list(queens(7)), mark_up, store_files]

if __name__ == "__main__":
    while time.process_time() < float(sys.argv[1]):
        RANDOM.choice(TASKS)()

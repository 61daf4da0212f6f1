"""Work for the standard library's pure-Python parts, whose calls run deep: rewrite.py SECONDS."""
import ast
import copy
import difflib
import importlib
import pprint
import pydoc
import sys
import time
from pathlib import Path


def rewrite(path: Path) -> int:
    source = path.read_text(encoding="utf-8")
    tree = copy.deepcopy(ast.parse(source))
    lines = ast.unparse(tree).splitlines()
    changes = list(difflib.unified_diff(source.splitlines(), lines))
    return len(pprint.pformat(changes)) + len(pydoc.render_doc(importlib.import_module(path.stem)))


def main() -> None:
    end = time.process_time() + float(sys.argv[1])
    names = ("argparse calendar configparser dataclasses decimal enum fractions "
             "ftplib gettext imaplib inspect ipaddress mailbox optparse pdb pickle platform "
             "smtplib statistics subprocess tarfile tempfile threading traceback typing").split()
    library = Path(ast.__file__).parent
    while time.process_time() < end:
        names.append(names.pop(0))
        path = library / f"{names[0]}.py"
        if path.exists():
            rewrite(path)


if __name__ == "__main__":
    main()

"""Keeps much of CPython busy: drive -> Mill.grind. Usage: mill.py [CPU_SECONDS]"""
import ast
import collections
import inspect
import re
import sys
import time


class Mill:
    def grind(self, source):
        tree = ast.parse(source)
        compile(tree, "source", "exec")
        return sorted(collections.Counter(re.findall(r"\w+", ast.dump(tree))).items())


def drive(seconds):
    source = inspect.getsource(ast)
    while time.process_time() < seconds:
        Mill().grind(source)


drive(float(sys.argv[1]) if len(sys.argv) > 1 else 0.5)

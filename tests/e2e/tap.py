"""Runs one unittest module and reports in TAP: tap.py FILE [PART_OF_A_NAME]."""
import importlib
import sys
import traceback
import unittest
from pathlib import Path


class TapResult(unittest.TestResult):
    count = 0

    def report(self, verdict, test, directive="", error=None):
        self.count += 1
        name = test.id().split(".", 1)[-1].replace("#", "")
        print(f"{verdict} {self.count} - {name}{directive}")
        if error:
            for line in "".join(traceback.format_exception(*error)).splitlines():
                print("#", line)
        sys.stdout.flush()

    def addSuccess(self, test):
        self.report("ok", test)

    def addSkip(self, test, reason):
        self.report("ok", test, f" # SKIP {reason}")

    def addFailure(self, test, err):
        super().addFailure(test, err)
        self.report("not ok", test, error=err)

    addError = addFailure

    def addSubTest(self, test, subtest, err):
        if err:
            self.addFailure(subtest, err)


def main():
    path = Path(sys.argv[1]).resolve()
    sys.path.insert(0, str(path.parent))
    loader = unittest.TestLoader()
    loader.testNamePatterns = [f"*{part}*" for part in sys.argv[2:]] or None
    result = TapResult()
    loader.loadTestsFromModule(importlib.import_module(path.stem)).run(result)
    print(f"1..{result.count}")
    return 0 if result.wasSuccessful() else 1


if __name__ == "__main__":
    sys.exit(main())

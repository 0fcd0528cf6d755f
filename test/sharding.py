"""lit's format for this suite: a file that has the line `# SHARDS: N` is N tests.

Each runs `%pytest` on its share of the file, which conftest.py picks.
"""

import re
from pathlib import Path

import lit.formats
import lit.Test
import lit.TestRunner


class Shard(lit.Test.Test):
    """It is named as if its file were a folder, so lit keeps a time for each."""

    def __init__(self, whole, number, count):
        super().__init__(whole.suite, (*whole.path_in_suite, f"{number}-of-{count}"), whole.config)
        self.flag = f"--shard={number}/{count}"

    def getSourcePath(self):
        return self.suite.getSourcePath(self.path_in_suite[:-1])


class ShardedShTest(lit.formats.ShTest):
    def getTestsForPath(self, *arguments):
        for whole in super().getTestsForPath(*arguments):
            found = re.search(
                rb"(?m)^# SHARDS: ([1-9]\d*)$", Path(whole.getSourcePath()).read_bytes()
            )
            if not found:
                yield whole
                continue
            count = int(found[1])
            yield from (Shard(whole, number, count) for number in range(1, count + 1))

    def execute(self, test, lit_config):
        more = [("%pytest", f"%pytest {test.flag}")] if isinstance(test, Shard) else []
        return lit.TestRunner.executeShTest(test, lit_config, self.execute_external, more)

"""A script runs wc on each shard. sh leaves one end of a pipe open for each command."""

import tempfile
import time

import sh


def count_lines(path):
    output = sh.wc("-l", path)
    return int(output.split()[0])


total = 0
with tempfile.TemporaryDirectory() as folder:
    for number in range(400):
        path = f"{folder}/shard-{number}.txt"
        with open(path, "w") as shard:
            shard.write("row\n" * number)
        total += count_lines(path)
        time.sleep(0.008)
print(total)

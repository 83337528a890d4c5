"""Keeps Arrow data that was built, grown and read on Arrow's threads, and prints what Arrow counts.

At each line of its input it does what that names, and prints the count again.
"""

import sys
import tempfile

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.ipc

kept = []


def build():
    for size in range(1, 100):
        kept.append(pa.array([str(number) for number in range(size * 40)]))  # @builds
    kept.append(pc.add(pa.array(range(500_000)), 1))


def read():
    table = pa.table({name: range(100_000) for name in "abcd"})
    with tempfile.NamedTemporaryFile() as file:
        options = pa.ipc.IpcWriteOptions(compression="lz4")
        with pa.ipc.new_file(file.name, table.schema, options=options) as writer:
            writer.write_table(table)
        kept.extend(pa.ipc.open_file(file.name).read_all() for _ in range(10))  # @reads


def drop():
    del kept[::2]


print(pa.default_memory_pool().backend_name, flush=True)
for order in sys.stdin:
    globals()[order.strip()]()
    print(pa.total_allocated_bytes(), flush=True)

"""Calls two functions whose addresses differ by just what the places of their calls do."""

import collections
import dis
import os
import random
import types


def make_template(padding):
    body = "    x = 0\n" * padding + "    kept.append(bytearray(SIZE))\n" * 12
    names = {}
    exec(compile("def f(kept):\n" + body, "made.py", "exec"), names)
    code = names["f"].__code__
    return code, [i.offset // 2 for i in dis.get_instructions(code) if i.opname == "CALL"][::2]


def find_pair():
    templates = [make_template(padding) for padding in range(4)]
    by_low_bits, spacers = collections.defaultdict(list), []
    while True:
        template, calls = random.choice(templates)
        code = template.replace(co_name=f"f{len(spacers)}")
        spacers.append(bytes(random.randrange(600, 1200)))
        for other, its_calls in by_low_bits[id(code) % 2**24]:
            if any(a ^ b == (id(code) ^ id(other)) >> 24 for a in calls for b in its_calls):
                return code, other
        by_low_bits[id(code) % 2**24].append((code, calls))


kept = []
for code, size in zip(find_pair(), (70_000, 90_000)):
    types.FunctionType(code, {"SIZE": size})(kept)
    print(code.co_name, flush=True)
os._exit(0)

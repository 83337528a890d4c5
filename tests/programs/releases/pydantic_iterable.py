"""Requests are validated by a model with an Iterable field. pydantic-core hides a cycle from the
collector."""

import json
import time
from typing import Iterable

from pydantic import BaseModel


class Prompt(BaseModel):
    user: str
    tokens: Iterable[int]


def receive(number):
    return json.loads(json.dumps({"user": f"u{number}", "tokens": list(range(1000, 1200))}))


total = 0
for number in range(12_000):
    body = receive(number)
    prompt = Prompt(**body)
    total += next(iter(prompt.tokens))
    if number % 25 == 0:
        time.sleep(0.01)
print(total)

"""A query calls a Python function for each row. DuckDB never releases the string that the function
returns."""

import time

import duckdb


def render(number):
    return f"order {number} was shipped. " * 100


con = duckdb.connect(config={"threads": 1})
con.create_function("render", render, ["BIGINT"], "VARCHAR")
total = 0
for page in range(400):
    query = f"SELECT sum(length(render(range))) FROM range({page * 100}, {page * 100 + 100})"
    total += con.execute(query).fetchone()[0]
    time.sleep(0.01)
con.close()
print(total)

"""No leak: a local Dask cluster of two worker processes summarizes one day's events after another.
The optional argument multiplies the length of the run."""

import sys
import tempfile

import dask
import dask.array as da
import dask.dataframe as dd
from dask.distributed import Client, LocalCluster


def summarize(day):
    values = da.random.default_rng(day).standard_normal((200_000, 4), chunks=(50_000, 4))
    events = dd.from_dask_array(values, columns=["price", "size", "delay", "place"])
    events["store"] = (events["place"].abs() * 10).astype(int)
    events["revenue"] = events["price"].abs() * events["size"].abs()
    by_store = events[events["delay"] < 1].groupby("store")["revenue"].sum()
    return by_store.compute().max(), values.std(axis=0).mean().compute()


def main(scale):
    with tempfile.TemporaryDirectory() as folder:
        dask.config.set({"temporary-directory": folder})
        with LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            # The scheduler serves HTTP even without a dashboard, by default on every interface.
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        ) as cluster, Client(cluster):
            summaries = [summarize(day) for day in range(round(10 * scale))]
    print(f"best revenue {max(revenue for revenue, _ in summaries):.0f}")


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 1)

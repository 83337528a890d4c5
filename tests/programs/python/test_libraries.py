"""Healthy and leaky tests on real libraries, for the pytest plugin."""

import io
from unittest import mock

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

KEPT = []


def test_healthy_plot():
    figure, axes = plt.subplots()
    axes.plot([1, 2])
    figure.savefig(io.BytesIO())
    plt.close(figure)


def test_healthy_parquet(tmp_path):
    pd.DataFrame({"a": np.arange(1000)}).to_parquet(tmp_path / "a.parquet")
    assert len(pd.read_parquet(tmp_path / "a.parquet")) == 1000


def test_healthy_mock():
    model = mock.MagicMock()
    model.fit(np.ones(100_000))
    model.fit.assert_called_once()


def test_leaky_numpy():
    KEPT.append(np.ones(100_000))


def test_leaky_arrow():
    KEPT.append(pc.add(pa.array(np.ones(1_000_000)), 1))


def test_leaky_on_arrows_threads(tmp_path):
    pq.write_table(pa.table({"a": np.arange(100_000)}), tmp_path / "a.parquet")
    KEPT.append(pq.read_table(tmp_path / "a.parquet"))

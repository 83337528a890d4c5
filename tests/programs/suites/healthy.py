"""50 ordinary numpy and PyTorch tests, with the lazy imports, pools and caches that those bring."""

import numpy as np
import pytest
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

MODELS = {
    "linear": lambda: nn.Linear(32, 32),
    "convolution": lambda: nn.Conv1d(8, 8, 3, padding=1),
    "normalisation": lambda: nn.Sequential(nn.BatchNorm1d(8), nn.LayerNorm(32)),
    "transformer": lambda: nn.TransformerEncoderLayer(32, 4, 64, batch_first=True),
}
OPTIMIZERS = [torch.optim.SGD, torch.optim.Adam, torch.optim.AdamW, torch.optim.RMSprop]
SIZES = [8, 64, 200, 400]


@pytest.fixture(scope="module")
def dataset():
    return TensorDataset(torch.randn(64, 8, 32), torch.arange(64))


@pytest.mark.parametrize("optimizer_type", OPTIMIZERS)
@pytest.mark.parametrize("name", MODELS)
def test_training_step(name, optimizer_type, dataset):
    model = MODELS[name]()
    optimizer = optimizer_type(model.parameters(), lr=0.01)
    loss = model(dataset[:16][0]).square().mean()
    loss.backward()
    optimizer.step()
    assert loss.isfinite()


@pytest.mark.parametrize("name", MODELS)
def test_checkpoint(name, tmp_path):
    model = MODELS[name]()
    torch.save(model.state_dict(), tmp_path / "model.pt")
    assert not model.load_state_dict(torch.load(tmp_path / "model.pt")).missing_keys


@pytest.mark.parametrize("workers", [0, 1])
def test_loader(workers, dataset):
    assert sum(len(labels) for _, labels in DataLoader(dataset, 16, num_workers=workers)) == 64


@pytest.mark.parametrize("size", SIZES)
class TestArrays:
    def test_product(self, size):
        assert (np.ones((size, size)) @ np.ones((size, size)))[0, 0] == size

    def test_solve(self, size):
        np.testing.assert_allclose(np.linalg.solve(2 * np.eye(size), np.ones(size)), 0.5)

    def test_fourier(self, size):
        assert np.fft.fft2(np.ones((size, size)))[0, 0] == pytest.approx(size * size)

    def test_sort(self, size):
        assert (np.diff(np.sort(np.random.default_rng(0).random(size * size))) >= 0).all()

    def test_memory_map(self, size, tmp_path):
        np.save(tmp_path / "array.npy", np.ones((size, size)))
        assert np.load(tmp_path / "array.npy", mmap_mode="r").sum() == size * size

    def test_shared_storage(self, size):
        assert torch.from_numpy(np.ones((size, size))).share_memory_().is_shared()

    def test_gradient(self, size):
        weights = torch.ones(size, size, requires_grad=True)
        (weights @ weights).sum().backward()
        assert weights.grad[0, 0] == 2 * size

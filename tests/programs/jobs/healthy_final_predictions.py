"""No leak. After training, the predictions are gathered, saved and released."""

import os
import tempfile

import torch

model = torch.nn.Linear(1024, 1024)
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
for _ in range(300):
    model(torch.randn(128, 1024)).square().mean().backward()
    optimizer.step(), optimizer.zero_grad()


def predict():
    with torch.no_grad():
        return torch.cat([model(torch.randn(128, 1024)) for _ in range(400)]).argmax(1)


with tempfile.TemporaryDirectory() as folder:
    torch.save(predict(), os.path.join(folder, "predictions.pt"))

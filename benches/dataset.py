"""FieldDataset beside a data set that calls pyts and resizes, through PyTorch's DataLoader."""

import gramfield as gf
import numpy as np
import torch
from pyts.image import GramianAngularField, MarkovTransitionField
from timing import CORES, best_times, header, ratio, row
from torch.utils.data import DataLoader

SIDE = 224
MEANS = torch.tensor([0.485, 0.456, 0.406])[:, None, None]
DEVIATIONS = torch.tensor([0.229, 0.224, 0.225])[:, None, None]


class PytsDataset:
    """Draws at the series' own side, or at SIDE if that is smaller, and then resizes."""

    def __init__(self, X, y, dtype):
        self.dtype = dtype
        self.X = X
        self.y = y
        size = min(SIDE, X.shape[1])
        self.fields = [
            GramianAngularField(size),
            GramianAngularField(size, method="difference"),
            MarkovTransitionField(size, n_bins=8),
        ]

    def __len__(self):
        return len(self.X)

    def __getitem__(self, index):
        planes = [field.transform(self.X[index, None]) for field in self.fields]
        image = torch.from_numpy(np.concatenate(planes, dtype=np.float32))
        image[:2] = (image[:2] + 1) / 2
        if image.shape[-1] != SIDE:
            image = torch.nn.functional.interpolate(image[None], SIDE, mode="bilinear")[0]
        if self.dtype == "uint8":
            return (image * 255).to(torch.uint8), self.y[index]
        return (image - MEANS) / DEVIATIONS, self.y[index]


def epoch(dataset, workers):
    loader = DataLoader(
        dataset, 32, shuffle=True, num_workers=workers, persistent_workers=workers > 0
    )
    return lambda: sum(len(labels) for _, labels in loader)


def main():
    count = 256
    header(
        f"Images of 3 × {SIDE} × {SIDE} through a DataLoader, in batches of 32",
        "Length",
        "Pixels",
        "Workers",
        "Images a second",
        "× pyts",
        "× ready-made images",
    )
    for length, dtype in [(128, "float32"), (720, "float32"), (128, "uint8")]:
        X, _ = gf.datasets.make_cbf(count, 0, length=length)
        y = np.arange(count) % 3
        normalize = "imagenet" if dtype == "float32" else None
        ours = gf.FieldDataset(X, y, image_size=SIDE, normalize=normalize, dtype=dtype)
        theirs = PytsDataset(X, y, dtype)
        theirs[0]  # pyts compiles now, and not in every worker.
        # The loader's own limit: it only copies these into batches.
        ready = list(zip(ours[:][0], y, strict=True))
        for workers in (0, CORES):
            own, peer, limit = best_times(
                *(epoch(dataset, workers) for dataset in (ours, theirs, ready)), most_rounds=2
            )
            row(
                length, dtype, workers, f"{count / own:,.0f}", ratio(peer / own), ratio(limit / own)
            )


if __name__ == "__main__":
    main()

"""Feed the windows of a long ECG, as 224-pixel RGB images, to a PyTorch DataLoader with workers.

Usage: python ecg_to_dataloader.py [SIGNAL.csv]. Without a file, it generates a pulse train.
"""

import sys

import gramfield as gf
import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view


def to_images(windows):
    """Encode a whole batch in one call, so that images exist only while they are needed."""
    return torch.from_numpy(gf.encode(windows, ("gasf", "gadf", "mtf"), 224, dtype="float32"))


if __name__ == "__main__":
    pulses = np.sin(np.arange(20_000) / 90) ** 40
    signal = gf.datasets.read_signal(sys.argv[1]) if sys.argv[1:] else pulses
    windows = sliding_window_view(signal, 720)[::180]
    loader = torch.utils.data.DataLoader(
        windows, batch_size=32, shuffle=True, num_workers=2, collate_fn=to_images
    )
    shapes = [tuple(images.shape) for images in loader]
    print(f"{len(windows)} windows in {len(shapes)} batches; the first is {shapes[0]}")

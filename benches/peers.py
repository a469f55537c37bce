"""The best few lines of NumPy or PyTorch that an expert would write for each job."""

import numpy as np


def paa(X, size):
    """Segment means."""
    length = X.shape[-1]
    if size >= length:
        return X if size == length else X[..., np.arange(size) * length // size]
    if length % size == 0:
        return X.reshape(*X.shape[:-1], size, -1).mean(axis=-1)
    bounds = np.linspace(0, length, size + 1).astype(int)
    return np.add.reduceat(X, bounds[:-1], axis=-1) / np.diff(bounds).astype(X.dtype)


def gaf(X, size, difference=False):
    """A Gramian field, as a batched product of rank 2."""
    means = paa(X, size)
    low = means.min(axis=-1, keepdims=True)
    high = means.max(axis=-1, keepdims=True)
    cos = np.clip(2 * (means - low) / np.where(high > low, high - low, 1) - 1, -1, 1)
    sin = np.sqrt(1 - cos * cos)
    left = np.stack([sin, -cos] if difference else [cos, -sin], axis=-1)
    return left @ np.stack([cos, sin], axis=-2)


def binned(X, bins):
    """Each value's quantile bin: by searching or by comparing, whichever is quicker."""
    edges = np.quantile(X, np.arange(1, bins) / bins, axis=-1, method="lower")
    if bins > 32 or len(X) == 1:
        return np.array([np.searchsorted(row, x) for row, x in zip(edges.T, X, strict=True)])
    return sum((edge[:, None] < X).view(np.uint8) for edge in edges).astype(np.intp)


def transitions(labels, bins):
    """Every series' transition matrix, from one count."""
    series = np.arange(len(labels))[:, None]
    steps = ((series * bins + labels[:, :-1]) * bins + labels[:, 1:]).ravel()
    counts = np.bincount(steps, minlength=len(labels) * bins * bins).reshape(-1, bins, bins)
    return counts / np.maximum(counts.sum(axis=-1, keepdims=True), 1)


def mtf(X, size, bins=8):
    """The Markov transition field, as H W Hᵀ."""
    X = X.reshape(-1, X.shape[-1])
    count, length = X.shape
    labels = binned(X, bins)
    matrices = transitions(labels, bins)
    labels = paa(labels, max(size, length))
    sizes = np.diff(np.linspace(0, max(size, length), size + 1).astype(int))
    cells = (np.arange(count)[:, None] * size + np.repeat(np.arange(size), sizes)) * bins + labels
    shares = (
        np.bincount(cells.ravel(), minlength=count * size * bins).reshape(count, size, bins)
        / sizes[:, None]
    )
    return shares @ matrices @ shares.swapaxes(1, 2)


def recurrence(X, size):
    """Distances between the segment means."""
    means = paa(X, size)
    distances = means[..., :, None] - means[..., None, :]
    return np.abs(distances, out=distances)


def tiled_layer(images, weights):
    """The pooled maps, from four strided convolutions."""
    import torch
    from torch.nn import functional

    tile = weights.shape[1]
    side = images.shape[-1] - weights.shape[-1] + 1
    responses = images.new_empty(len(images), len(weights), side, side)
    for i, j in np.ndindex(tile, tile):
        responses[:, :, i::tile, j::tile] = functional.conv2d(
            images[:, :, i:, j:], weights[:, i, j], stride=tile
        )
    return torch.sqrt(1e-4 + functional.avg_pool2d(responses.square(), 3, 1, 1, divisor_override=1))


def tica_objective(images, weights):
    """The sum of the pooled maps, and its gradient by autograd."""
    weights = weights.detach().requires_grad_()
    value = tiled_layer(images, weights).sum()
    value.backward()
    return value.item(), weights.grad


def pretrain(images, steps):
    """The paper's two layers by Algorithm 1, with the step rule that gramfield uses."""
    import torch

    def orthonormal(weights):
        u, _, vt = torch.linalg.svd(weights.flatten(3).permute(1, 2, 0, 3), full_matrices=False)
        return (u @ vt).permute(2, 0, 1, 3).reshape(weights.shape).contiguous()

    layers = []
    for field in (8, 3):
        weights = orthonormal(torch.randn(6, 2, 2, images.shape[1], field, field))
        step = 0.5
        for _ in range(steps):
            value, gradient = tica_objective(images, weights)
            gradient /= len(images) * (images.shape[-1] - field + 1) ** 2 / 4
            step *= 2
            for _ in range(30):
                candidate = orthonormal(weights - step * gradient)
                if tiled_layer(images, candidate).sum() < value:
                    weights = candidate
                    break
                step /= 2
        layers.append(weights)
        images = tiled_layer(images, weights)
    return layers

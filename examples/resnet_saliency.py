"""Train a head on a pretrained ResNet-18, show where it looks, and compare with FieldClassifier.

It needs `pip install timm matplotlib`, and timm downloads the network's 45 MB on the first run.
Without a data set, it generates cylinders, bells and funnels.

Expect FieldClassifier to be the more accurate on small sets like these, in about a hundredth of
the time, and to place its evidence more finely. docs/vision.md has the figures.
"""

import argparse
import time

import gramfield as gf
import matplotlib.pyplot as plt
import numpy as np
import timm
import torch
from torch.utils.data import DataLoader

NETWORK = "resnet18.a1_in1k"
SHOWN = 3


def load(name):
    if name is not None:
        return gf.datasets.load_dataset(name)
    X, y = gf.datasets.make_cbf(150, random_state=0)
    return X[:60], y[:60], X[60:], y[60:]


@torch.no_grad()
def embed(backbone, dataset):
    """Return the 512 features of every image. The backbone is frozen, so once is enough."""
    return torch.cat([backbone(images) for images, _ in DataLoader(dataset, batch_size=32)])


def train_head(features, targets, n_classes):
    """Fit a linear layer on standardised features, with a little weight decay."""
    means = features.mean(dim=0)
    deviations = features.std(dim=0) + 1e-2
    standardised = (features - means) / deviations
    head = torch.nn.Linear(features.shape[1], n_classes)
    optimiser = torch.optim.Adam(head.parameters(), lr=1e-2, weight_decay=1e-2)
    for _ in range(300):
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(head(standardised), targets).backward()
        optimiser.step()
    head.requires_grad_(False)
    return lambda features: head((features - means) / deviations)


@torch.no_grad()
def class_activation_map(backbone, head, image):
    """Return the predicted class, and its lead over the mean class in each of 7 × 7 cells.

    The backbone averages its last maps and the head is linear, so the cells' mean is the logit.
    """
    maps = backbone.forward_features(torch.from_numpy(image)[None])[0]
    logits = head(maps.permute(1, 2, 0))
    predicted = int(logits.mean(dim=(0, 1)).argmax())
    return predicted, (logits[..., predicted] - logits.mean(dim=-1)).numpy()


def draw_evidence(ax, series, evidence, title):
    """Draw a series over its evidence: red speaks for the predicted class, and blue against."""
    limit = np.abs(evidence).max()
    ax.plot(series, color="black", linewidth=1)
    extent = (-0.5, len(series) - 0.5, *ax.get_ylim())
    ax.imshow(
        evidence[None], "RdBu_r", vmin=-limit, vmax=limit, extent=extent, aspect="auto", alpha=0.6
    )
    ax.set(title=title, xlabel="time")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", nargs="?", help="a UCR set of one channel: its name or folder")
    parser.add_argument("--figure", default="saliency.png", help="where the figure is saved")
    arguments = parser.parse_args()
    X_train, y_train, X_test, y_test = load(arguments.dataset)
    torch.manual_seed(0)
    backbone = timm.create_model(NETWORK, pretrained=True, num_classes=0).eval()

    start = time.perf_counter()
    train = gf.FieldDataset(X_train, y_train, normalize="imagenet")
    test = gf.FieldDataset(X_test, y_test, normalize="imagenet", classes=train.classes)
    head = train_head(embed(backbone, train), torch.from_numpy(train.targets), len(train.classes))
    accuracy = np.mean(head(embed(backbone, test)).argmax(dim=1).numpy() == test.targets)
    print(f"ResNet-18 and a head: accuracy {accuracy:.3f} in {time.perf_counter() - start:.2f} s")

    model = gf.FieldClassifier(random_state=0)
    start = time.perf_counter()
    accuracy = model.fit(X_train, y_train).score(X_test, y_test)
    print(f"FieldClassifier:      accuracy {accuracy:.3f} in {time.perf_counter() - start:.2f} s")

    figure, axes = plt.subplots(
        SHOWN, 3, figsize=(11, 2.4 * SHOWN), width_ratios=(1, 2, 2), layout="constrained"
    )
    for index, (left, middle, right) in enumerate(axes):
        series = np.ravel(X_test[index])
        image, _ = test[index]
        predicted, activation = class_activation_map(backbone, head, image)
        left.imshow(gf.encode(series, image_size=224, dtype="uint8").transpose(1, 2, 0))
        left.set(title=f"True class: {y_test[index]}", xticks=[], yticks=[])
        saliency = gf.to_time(activation, len(series))
        draw_evidence(middle, series, saliency, f"ResNet-18 says {train.classes[predicted]}")
        one = X_test[index : index + 1]
        draw_evidence(
            right, series, model.explain(one)[0][0], f"FieldClassifier says {model.predict(one)[0]}"
        )
    figure.suptitle("Evidence for the prediction (red) and against it (blue)")
    figure.savefig(arguments.figure, dpi=100)
    print(f"The figure is in {arguments.figure}")


if __name__ == "__main__":
    main()

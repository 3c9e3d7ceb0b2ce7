"""Logistic regression on a frozen network's features, with its strength chosen on the validation part."""

from functools import partial

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler
from task import Images, Task, outputs
from torch.utils.data import DataLoader
from torchvision import transforms

STRENGTHS = (0.001, 0.01, 0.1, 1.0)


def scores(task: Task, name: str, weights: str) -> np.ndarray:
    network = task.network(name, weights, 0)
    normalise = transforms.Normalize(network.pretrained_cfg["mean"], network.pretrained_cfg["std"])
    transform = transforms.Compose(
        [transforms.Resize((task.size, task.size)), transforms.ToTensor(), normalise]
    )
    samples = task.train + task.val + task.test
    images = Images(samples, task.size, transform)
    loader = DataLoader(images, task.batch_size, num_workers=task.workers if task.tuned else 0)
    features, labels = outputs(task, network, loader).numpy(), np.array([label for _, label in samples])
    train, val, test = np.split(np.arange(len(samples)), np.cumsum([len(task.train), len(task.val)]))
    features = StandardScaler().fit(features[train]).transform(features)
    heads = [
        LogisticRegression(C=each, max_iter=500).fit(features[train], labels[train]) for each in STRENGTHS
    ]
    return max(heads, key=lambda head: head.score(features[val], labels[val])).predict_proba(features[test])


if __name__ == "__main__":
    task = Task.read()
    task.write(partial(scores, task))

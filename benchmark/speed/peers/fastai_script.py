"""A fastai `Learner` on the unchanged network. It only does the same work."""

import copy
from functools import partial
from typing import Any

import numpy as np
import timm
import torch
from fastai.callback.channelslast import ChannelsLast
from fastai.vision import all as fastai
from task import Task, open_image


class Autocast(fastai.Callback):
    """fastai's own `to_bf16` acts only on CUDA. This is the same, for any device."""

    order = 10

    def __init__(self, task: Task) -> None:
        self.context = task.autocast()

    def before_batch(self) -> None:
        self.context.__enter__()

    def after_pred(self) -> None:
        self.context.__exit__(None, None, None)
        self.learn.pred = self.pred.float()


class PlainTensors(fastai.Callback):
    """fastai's tensor subclasses send every operation through Python."""

    def before_batch(self) -> None:
        self.learn.xb = (self.x.as_subclass(torch.Tensor).contiguous(memory_format=torch.channels_last),)


class KeepBest(fastai.Callback):
    """`SaveModelCallback`, in memory."""

    order = fastai.Recorder.order + 1
    best = -1.0

    def after_epoch(self) -> None:
        if self.recorder.values and (accuracy := self.recorder.values[-1][-1]) >= self.best:
            self.best, self.best_state = accuracy, copy.deepcopy(self.learn.model.state_dict())


def image(size: int, path: str) -> Any:
    return fastai.PILImage.create(open_image(path, size))


def scores(task: Task, name: str, weights: str) -> np.ndarray:
    labels = dict(task.train + task.val)
    config: Any = timm.get_pretrained_cfg(name)
    normalise = fastai.Normalize.from_stats(config.mean, config.std, cuda=task.device != "cpu")
    block = fastai.DataBlock(
        (fastai.ImageBlock, fastai.CategoryBlock(vocab=list(range(task.classes)))),
        get_x=partial(image, task.size),
        get_y=labels.get,
        splitter=fastai.IndexSplitter(range(len(task.train), len(labels))),
        item_tfms=[fastai.Resize(task.size, "squish"), fastai.FlipItem()],
        batch_tfms=[normalise],
    )
    loading = {"num_workers": task.workers, "pin_memory": task.device != "cpu"} if task.tuned else {}
    loaders = block.dataloaders(list(labels), bs=task.batch_size, device=torch.device(task.device), **loading)
    options: dict[str, Any] = {"metrics": fastai.accuracy, "cbs": []}
    if task.tuned:
        options["cbs"] = [ChannelsLast(), PlainTensors(), Autocast(task)]
        # These are the constants of fastai's own Adam.
        fused = partial(torch.optim.AdamW, betas=(0.9, 0.99), eps=1e-5, fused=True)
        options["opt_func"] = partial(fastai.OptimWrapper, opt=fused)
    best = KeepBest()
    learner = fastai.Learner(loaders, task.network(name, weights, task.classes), **options)
    learner.fit_one_cycle(task.epochs, task.lr, cbs=best)
    learner.model.load_state_dict(best.best_state)
    return learner.get_preds(dl=loaders.test_dl([path for path, _ in task.test]))[0].numpy()


if __name__ == "__main__":
    task = Task.read()
    fastai.set_seed(task.seed)
    task.write(partial(scores, task))

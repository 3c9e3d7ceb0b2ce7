import pytest
import torch
import torch.nn.functional as F

import zoo
from tests.training.builders import make
from zoo_covt.imitation import imitate
from zoo_covt.layers import PooledMlp, Stem
from zoo_covt.network import COVT

DEIT = {"backbone": "deit_tiny_patch16_224.fb_in1k", "size": 224}


@pytest.mark.parametrize(
    ("stem", "pooled_branch", "params"),
    [(False, False, 5_717_416), (True, False, 6_402_920), (False, True, 5_717_416 + 12 * 295_872)],
)
def test_each_change_can_be_switched_off(stem, pooled_branch, params):
    task = zoo.Task(tuple(map(str, range(1000))))
    network = make(COVT, task, stem=stem, pooled_branch=pooled_branch, **DEIT).build(None)
    assert sum(each.numel() for each in network.parameters()) == params


def test_the_branch_pools_over_the_tokens_of_each_image():
    mlp = PooledMlp(torch.nn.Identity(), 2, zero_init=False)
    mlp.pooled = torch.nn.Identity()
    tokens = torch.tensor([[[1.0, 2], [3, 6]], [[0, 0], [10, 0]]])
    assert mlp(tokens).tolist() == [[[3, 6], [5, 10]], [[5, 0], [15, 0]]]


def test_the_stem_can_start_as_a_copy_of_the_pretrained_embedding():
    torch.manual_seed(0)
    stem, embedding = Stem(8), torch.nn.Conv2d(3, 8, 16, stride=16)
    seen, unseen = (
        F.interpolate(torch.randn(64, 1, 8, 8), 128, mode="bicubic").expand(-1, 3, -1, -1) for _ in "ab"
    )

    def tokens(images):
        return embedding(images).flatten(2).transpose(1, 2).detach()

    imitate(stem, seen, tokens(seen))
    assert F.mse_loss(stem(unseen), tokens(unseen)) < 0.05 * tokens(unseen).var()

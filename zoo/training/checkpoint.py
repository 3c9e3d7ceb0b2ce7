"""What the loop needs to carry on after the last finished epoch."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

import torch
from safetensors import safe_open
from safetensors.torch import save_file
from torch import Tensor, nn

from zoo.contract.observer import Epoch
from zoo.storage.files import replacing


def copy_state(network: nn.Module) -> dict[str, Tensor]:
    """A contiguous copy on the CPU, in which tied weights no longer share memory."""
    state = network.state_dict().items()
    return {key: value.to("cpu", copy=True, memory_format=torch.contiguous_format) for key, value in state}


@dataclass
class LoopState:
    history: list[Epoch] = field(default_factory=list)
    best: dict[str, Tensor] = field(default_factory=dict)
    """The weights of the best epoch so far."""
    best_number: int = -1

    def save(
        self, file: Path, network: nn.Module, optimiser: torch.optim.Optimizer, scaler: torch.GradScaler
    ) -> None:
        tensors = {f"best/{key}": value for key, value in self.best.items()}
        if self.best_number != self.history[-1].number:
            tensors |= {f"last/{key}": value for key, value in copy_state(network).items()}
        for index, moments in optimiser.state_dict()["state"].items():
            tensors |= {f"{index}/{key}": value.cpu().contiguous() for key, value in moments.items()}
        about = [[asdict(epoch) for epoch in self.history], self.best_number, scaler.state_dict()]
        with replacing(file) as draft:
            save_file(tensors, draft, metadata={"about": json.dumps(about)})

    @classmethod
    def restore(
        cls, file: Path, network: nn.Module, optimiser: torch.optim.Optimizer, scaler: torch.GradScaler
    ) -> LoopState:
        parts: dict[str, dict[str, Tensor]] = {"best": {}}
        with safe_open(file, "pt") as stored:
            history, best_number, scale = json.loads(stored.metadata()["about"])
            for name in stored.keys():  # noqa: SIM118 (it is no dict)
                part, _, key = name.partition("/")
                parts.setdefault(part, {})[key] = stored.get_tensor(name).clone()
        best = parts.pop("best")
        network.load_state_dict(parts.pop("last", best))
        parameters = [parameter for group in optimiser.param_groups for parameter in group["params"]]
        moments = {
            int(index): {key: _laid_out_like(parameters[int(index)], value) for key, value in part.items()}
            for index, part in parts.items()
        }
        optimiser.load_state_dict({**optimiser.state_dict(), "state": moments})
        if scale:  # Empty if the run began on a device that needs no scaling.
            scaler.load_state_dict(scale)
        return cls([Epoch(**epoch) for epoch in history], best, best_number)


def _laid_out_like(parameter: Tensor, value: Tensor) -> Tensor:
    """Fused optimisers walk memory in order, so a channels-last weight needs channels-last moments."""
    return torch.empty_like(parameter).copy_(value) if value.shape == parameter.shape else value

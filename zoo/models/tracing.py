"""A network, from grey pixels to scores, as an ONNX graph."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from zoo.contract.errors import InputError
from zoo.training.network_method import NetworkMethod


class Graph(nn.Module):
    """From grey 0..1 to the network's own outputs. Grad-CAM needs gradients, so it is left out."""

    def __init__(self, method: NetworkMethod, dtype: torch.dtype = torch.float32) -> None:
        """`dtype` is that of the scores."""
        super().__init__()
        self.method, self.network, self.dtype = method, method.network, dtype
        self.eval()

    def outputs(self, images: Tensor, lungs: Tensor | None = None) -> dict[str, Tensor]:
        output = self.method.forward(self.method.batch_of(images, lungs))
        parts = {
            "scores": self.method.score_tensor(output, self.dtype),
            "heatmaps": self.method.heatmaps(output),
        }
        return {name: part for name, part in parts.items() if part is not None}

    def forward(self, images: Tensor, lungs: Tensor | None = None) -> tuple[Tensor, ...]:
        return tuple(self.outputs(images, lungs).values())

    def traced(self, inputs: Mapping[str, Tensor]) -> Any:
        """The ONNX model. It takes any batch size, unless the examples are a batch of one."""
        any_batch = ({0: "batch"}, *[{0: torch.export.Dim.DYNAMIC}] * (len(inputs) - 1))
        try:
            program = torch.onnx.export(
                self,
                tuple(inputs.values()),
                input_names=list(inputs),
                output_names=list(self.outputs(**inputs)),
                dynamic_shapes=any_batch if len(inputs["images"]) > 1 else None,
                dynamo=True,
                verbose=False,
            )
        except torch.onnx.OnnxExporterError as error:
            cause = str(error.__cause__ or error).strip().partition("\n")[0]
            raise InputError(f"This network cannot be exported; torch says: {cause}") from error
        assert program is not None
        proto = program.model_proto
        for node in proto.graph.node:
            node.ClearField("metadata_props")  # Stack traces, with this machine's paths.
        return proto

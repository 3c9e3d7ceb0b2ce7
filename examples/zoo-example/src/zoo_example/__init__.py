"""Every `zoo` command imports this file, so it names the methods' code and does not import it."""

import zoo
from zoo_example import layout


@zoo.hookimpl
def zoo_methods() -> list[zoo.MethodSpec]:
    return [
        zoo.MethodSpec("example-net", network="zoo_example.network:build", settings={"size": 64}),
        zoo.MethodSpec(
            "example-focal",
            method="zoo_example.focal:Focal",
            summary="The same network under the focal loss",
            recipes={"fast": {"size": 64, "epochs": 8}, "paper": {"epochs": 30}},
            outputs=("scores", "heatmaps"),
            handles=(),
        ),
        zoo.MethodSpec(
            "example-logistic",
            method="zoo_example.logistic:Logistic",
            summary="Logistic regression on a thumbnail's pixels",
            handles=(),
            gmacs=0,
        ),
    ]


@zoo.hookimpl
def zoo_layouts() -> list[zoo.LayoutSpec]:
    return [zoo.LayoutSpec("example-clinic", layout.detect, layout.read, "films/PATIENT_VISIT_LABEL.png")]

"""Controls: what can be scored without looking at the disease. A method must beat them to mean anything."""

from typing import Any

import zoo


def _control(name: str, method: str, summary: str, **particulars: Any) -> zoo.MethodSpec:
    particulars.setdefault("settings", {"size": 32})
    return zoo.MethodSpec(
        f"control-{name}",
        method=f"zoo_controls.{method}",
        summary=summary,
        family="control",
        handles=("multilabel", "scans"),
        control=True,
        gmacs=0,
        **particulars,
    )


@zoo.hookimpl
def zoo_methods() -> list[zoo.MethodSpec]:
    return [
        _control(
            "majority",
            "majority:Majority",
            "Always the commonest training class",
            outputs=("scores", "decisions"),
        ),
        _control("border", "border:Border", "A forest on the outer tenth of a thumbnail"),
        _control(
            "metadata",
            "metadata:Metadata",
            "A forest on image size, file type, colour mode, view and source; no pixels",
            metadata=("width", "height", "slices", "container", "mode", "view", "source"),
        ),
        _control(
            "nearest",
            "nearest:Nearest",
            "The label of the nearest training thumbnail",
            outputs=("scores", "decisions"),
            keeps_training_data=True,
        ),
        _control(
            "position",
            "position:Position",
            "The mean training region, scaled by a thumbnail's probability of a lesion",
            outputs=("heatmaps",),
            needs=("regions",),
        ),
        _control("outside", "lungs:Outside", "A forest on a thumbnail without its lungs", images=("lungs",)),
        _control("outline", "lungs:Outline", "A forest on the lungs' shape alone", images=("lungs",)),
        _control(
            "columns",
            "columns:Columns",
            "A forest on the columns that other rows are given; no pixels",
            settings={"size": 32, "columns": "age"},
            metadata=("*",),
        ),
    ]

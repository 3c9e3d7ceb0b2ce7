"""AU-ROC and AU-PR with 1,000 resamples of the patients, against a loop over scikit-learn.

The loop would take hours, so it is timed on the first resamples of each method and scaled up. Those are
also the values compared. Our time includes drawing the resamples.
"""

import time
from pathlib import Path

import numpy as np
from measuring import Options, Table, say
from sklearn.metrics import average_precision_score, roc_auc_score

from zoo.scoring.ranking import areas
from zoo.scoring.resamples import RESAMPLES, Resamples

# About the share of each of NIH ChestX-ray14's findings.
NIH = np.array([10.3, 2.5, 4.2, 2.1, 11.9, 2.2, 1.5, 0.2, 17.7, 5.2, 5.6, 3.0, 1.3, 4.7]) / 100
LOOPED = 3


def compare(prevalences: np.ndarray, methods: int, samples: int) -> tuple[float, float, float]:
    """Our CPU seconds, the loop's, and the largest difference in a score."""
    random = np.random.default_rng(0)
    groups, everyone = random.integers(samples // 3, size=samples), np.arange(samples)
    labels = random.random((len(prevalences), samples)) < prevalences[:, None]
    start = time.process_time()
    resamples = Resamples.draw(groups)
    ours, loop, difference = time.process_time() - start, 0.0, 0.0
    for _ in range(methods):
        for truth in labels:
            scores = truth + random.normal(size=samples)
            start = time.process_time()
            found = areas(truth, scores, everyone, resamples)
            ours += time.process_time() - start
            for index in range(LOOPED):
                drawn = np.repeat(everyone, resamples.counts[0, resamples.patient, index].astype(int))
                start = time.process_time()
                expected = [
                    each(truth[drawn], scores[drawn]) for each in (roc_auc_score, average_precision_score)
                ]
                loop += time.process_time() - start
                difference = max(difference, np.abs(found[:, 1 + index] - expected).max())
    return ours, loop * RESAMPLES / LOOPED, difference


def run(options: Options, scratch: Path) -> None:
    methods = 1 if options.small else 20
    say(f"Methods: {methods}. Samples: 25,000. Labels: 14. Resamples: {RESAMPLES:,}. CPU seconds.")
    table = Table(
        "Labels", "chestzoo", "scikit-learn loop (scaled up)", "Times as fast", "Largest difference"
    )
    for name, prevalences in (("NIH's prevalences", NIH), ("Balanced", np.full(14, 0.5))):
        ours, loop, difference = compare(prevalences, methods, 25_000)
        table.row(name, f"{ours:.1f}", f"{loop:,.0f}", f"{loop / ours:.0f}", f"{difference:.0e}")

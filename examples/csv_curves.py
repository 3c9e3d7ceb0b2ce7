"""An observer that writes each trial's learning curve as CSV: `zoo bench DATA --plugin csv_curves.py`."""

import csv

import zoo


class CsvCurve(zoo.Observer):
    def epoch(self, epoch: zoo.Epoch) -> None:
        with (self.trial.private / f"curve-{self.trial.id}.csv").open("a", newline="") as file:
            csv.writer(file).writerow([epoch.stage, epoch.number, epoch.train_loss, epoch.val_score])


@zoo.hookimpl
def zoo_observers():
    return [CsvCurve]

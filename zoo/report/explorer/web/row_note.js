// What the reader must know of the chosen row's numbers.

import { run } from "./run.js";
import { shortScore } from "./words.js";

export function* rowNotes(row, { trial, focus, threshold }) {
  if (!row) return yield "No row has finished yet.";
  if (!trial.hasDecisions) yield "This row gives only heat maps, so it is neither right nor wrong.";
  else if (!trial.hasScores) yield "This row gives only decisions, so it has no confidence and no threshold.";
  else if (!trial.probabilities) {
    yield "Its scores are not probabilities, so confidence is a rank among the cases with the same prediction.";
  }
  if (row.seeds.length > 1)
    yield `These counts are one seed's; the board gives the mean of ${row.seeds.length}.`;
  if (run.folds > 1 && trial.hasScores)
    yield "The curve pools the folds, so the board's point can lie off it.";
  if (threshold !== null) {
    yield "These are not the board's decisions. A threshold picked on test data flatters the row.";
    if (run.scoreBy !== "sample") yield "It applies to each case's mean score.";
  } else if (trial.thresholds.length && focus === run.positive) {
    const each = trial.thresholds.length > 1 ? ", fold by fold" : "";
    yield `The board calls ${run.classes[focus]} from ${trial.thresholds.map(shortScore).join(", ")}${each}.`;
  }
}

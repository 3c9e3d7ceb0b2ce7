// Which cases the filters leave, and in what order.

import { Verdicts } from "./verdicts.js";
import { cellOf, classesWith, run, trialOf, width } from "./run.js";

let searchable;

function textOf(sample) {
  return [run.ids[sample], ...run.columns.map((column) => cellOf(column, sample))].join("\n").toLowerCase();
}

export const rivalOf = (verdicts, rival) => new Verdicts(trialOf(rival, verdicts.trial.seed), verdicts.focus);

function* testsFor(verdicts, { truth, outcome, least, most, rival, search, swapped, cell }) {
  const { answers } = verdicts;
  if (truth === width) yield (kase) => !classesWith(run.caseLabels, kase).length;
  else if (truth !== null) yield (kase) => run.caseLabels[kase * width + truth] === 1;
  if (swapped) yield (kase) => run.members[kase].some((sample) => run.swapsOfSample.has(sample));
  if (search) {
    searchable ??= run.members.map((samples) => samples.map(textOf).join("\n"));
    const wanted = search.toLowerCase();
    yield (kase) => searchable[kase].includes(wanted);
  }
  if (!answers) return;
  if (outcome) yield (kase) => verdicts.outcome(kase) === outcome;
  if (cell) yield (kase) => verdicts.truth[kase] === cell.truth && answers[kase] === cell.answer;
  if (rival) {
    const theirs = rivalOf(verdicts, rival).answers;
    yield (kase) => answers[kase] !== theirs[kase];
  }
  const { confidence } = verdicts;
  // Scores are stored in single precision, where 0.9 is a little less than 0.9.
  if (confidence && least !== null) yield (kase) => confidence[kase] >= least / 100 - 1e-7;
  if (confidence && most !== null) yield (kase) => confidence[kase] <= most / 100 + 1e-7;
}

export function selectCases(among, verdicts, filters) {
  const tests = [...testsFor(verdicts, filters)];
  const cases = among.filter((kase) => tests.every((passes) => passes(kase)));
  const sureness = (kase) => verdicts.confidence?.[kase] ?? 0;
  const keyOf = {
    errors: (kase) => ({ wrong: -1 - sureness(kase), right: sureness(kase) })[verdicts.outcome(kase)] ?? 2,
    doubt: sureness,
  }[filters.order];
  if (!keyOf) return cases;
  const keys = run.cases.map(keyOf);
  return cases.sort((one, other) => keys[one] - keys[other]);
}

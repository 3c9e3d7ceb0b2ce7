// What one trial says of each case, and how that compares with the truth. No elements are touched here.
//
// An "answer" is a class's number. Multi-label data is judged on one class at a time, the `focus`, and its
// answers are PRESENT or ABSENT.

import { UNKNOWN, classesWith, run, upTo, width } from "./run.js";

const [PRESENT, ABSENT] = [0, 1];

export const answerNames = run.multilabel ? ["present", "absent"] : run.classes;

/** The answer that sensitivity is about. */
export const positiveAnswer = (focus) => (run.multilabel ? PRESENT : focus);

function answersIn(flat, focus) {
  const ofFocus = (kase) => [ABSENT, PRESENT][flat[kase * width + focus]] ?? UNKNOWN;
  const ofAll = (kase) => flat.indexOf(1, kase * width) - kase * width;
  return run.cases.map(run.multilabel ? ofFocus : ofAll);
}

export const trueAnswers = (focus) => answersIn(run.caseLabels, focus);

/** `focus` is called from the threshold on; below it, the best of the other classes is. */
function answersAt(scores, focus, threshold) {
  const others = upTo(width).filter((column) => column !== focus);
  const stored = Math.fround(threshold);
  return run.cases.map((kase) => {
    const at = kase * width;
    if (scores[at + focus] >= stored) return positiveAnswer(focus);
    if (run.multilabel) return ABSENT;
    return others.reduce((best, column) => (scores[at + column] > scores[at + best] ? column : best));
  });
}

/** For each case, the share of the cases with its answer that have no more support than it has. */
function ranks(support, answers) {
  const shares = new Array(support.length);
  for (const cases of Map.groupBy(run.cases, (kase) => answers[kase]).values()) {
    cases.sort((one, other) => support[one] - support[other]);
    const atOrBelow = new Map(cases.map((kase, place) => [support[kase], place + 1]));
    for (const kase of cases) shares[kase] = atOrBelow.get(support[kase]) / cases.length;
  }
  return shares;
}

export class Verdicts {
  #confidence;

  /** Without a `threshold` the decisions are the board's. `answers` is null if the trial has none. */
  constructor(trial, focus, threshold = null) {
    Object.assign(this, { trial, focus, threshold, truth: trueAnswers(focus), answers: null });
    if (threshold !== null) this.answers = answersAt(trial.scores, focus, threshold);
    else if (trial?.hasDecisions) this.answers = answersIn(trial.decisions, focus);
  }

  /** For each case, its answer's probability, or its rank if the scores are none. Null without scores. */
  get confidence() {
    if (!this.answers || !this.trial.hasScores) return null;
    if (this.#confidence) return this.#confidence;
    const { scores, probabilities } = this.trial;
    const support = this.answers.map((answer, kase) => {
      const score = scores[kase * width + (run.multilabel ? this.focus : answer)];
      return run.multilabel && answer === ABSENT ? 1 - score : score;
    });
    return (this.#confidence = probabilities ? support : ranks(support, this.answers));
  }

  /** "right", "wrong", or "" where the truth or the answer is missing. */
  outcome(kase) {
    if (!this.answers || this.truth[kase] === UNKNOWN) return "";
    return this.answers[kase] === this.truth[kase] ? "right" : "wrong";
  }

  /** The numbers of all the classes that are called, or null. */
  called(kase) {
    if (!this.answers) return null;
    if (!run.multilabel) return [this.answers[kase]];
    const others = classesWith(this.trial.decisions, kase).filter((column) => column !== this.focus);
    return this.answers[kase] === PRESENT ? [...others, this.focus].sort((a, b) => a - b) : others;
  }

  /** Counts, as [true answer][given answer]. */
  confusion(cases) {
    const counts = answerNames.map(() => answerNames.map(() => 0));
    for (const kase of cases) {
      if (this.truth[kase] !== UNKNOWN) counts[this.truth[kase]][this.answers[kase]]++;
    }
    return counts;
  }
}

export const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

export function ratesOf(counts, positive) {
  const all = sum(counts.flat());
  const [found, having] = [counts[positive][positive], sum(counts[positive])];
  const falseAlarms = sum(counts.map((line) => line[positive])) - found;
  return {
    sensitivity: found / having,
    specificity: (all - having - falseAlarms) / (all - having),
    accuracy: sum(counts.map((line, answer) => line[answer])) / all,
  };
}

// Labels that most methods confidently dispute.

import { Verdicts } from "./verdicts.js";
import { run, upTo, width } from "./run.js";

export const CONFIDENT = 0.8;

/** A control cannot see the disease, and a row without scores has no confidence. */
export const judges = run.rows.filter((row) => !row.control && row.seeds[0].hasScores);

let disputes;

function disputesOf(focus) {
  const [votes, strength] = [run.cases.map(() => 0), run.cases.map(() => 0)];
  for (const row of judges) {
    const verdicts = new Verdicts(row.seeds[0], focus);
    verdicts.confidence.forEach((confidence, kase) => {
      if (confidence < CONFIDENT || verdicts.outcome(kase) !== "wrong") return;
      votes[kase]++;
      strength[kase] += confidence;
    });
  }
  const disputed = run.cases.filter((kase) => votes[kase] > judges.length / 2);
  return disputed.map((kase) => ({ kase, focus, votes: votes[kase], strength: strength[kase] }));
}

/** The most disputed first. With multi-label data, a case comes once for each disputed class. */
export function disputedLabels() {
  return (disputes ??= upTo(run.multilabel ? width : 1)
    .flatMap(disputesOf)
    .sort((one, other) => other.votes - one.votes || other.strength - one.strength));
}

// The run, unpacked from what content.py wrote. Labels, scores and decisions are flat: [case][class].

const content = JSON.parse(document.getElementById("content").textContent);

export const UNKNOWN = -1;
export const upTo = (count) => Array.from({ length: count }, (_, number) => number);

const unpack = (Type, text) => text && new Type(Uint8Array.fromBase64(text).buffer);
const unpackColumn = (column) => ({ ...column, codes: unpack(Int32Array, column.codes) });

/** One seed of one row. Its arrays are unpacked when first needed. */
class Trial {
  #packed;
  #scores;
  #decisions;

  constructor({ scores, decisions, ...described }) {
    Object.assign(this, described, { hasScores: Boolean(scores), hasDecisions: Boolean(decisions) });
    this.#packed = { scores, decisions };
  }

  get scores() {
    return (this.#scores ??= unpack(Float32Array, this.#packed.scores));
  }

  get decisions() {
    return (this.#decisions ??= unpack(Int8Array, this.#packed.decisions));
  }
}

function unpackLayer([name, { strips, samples }]) {
  const squares = new Map();
  unpack(Int32Array, samples).forEach((sample, square) => squares.set(sample, square));
  return [name, { strips, squares }];
}

const caseOfSample = unpack(Int32Array, content.cases.ofSample);
const caseLabels = unpack(Int8Array, content.cases.labels);
const members = upTo(caseLabels.length / content.classes.length).map(() => []);
caseOfSample.forEach((kase, sample) => members[kase].push(sample));

export const run = {
  ...content,
  ids: content.samples.ids,
  sampleLabels: unpack(Int8Array, content.samples.labels),
  columns: content.samples.columns.map(unpackColumn),
  roles: unpackColumn(content.samples.roles),
  cases: upTo(members.length),
  members,
  caseOfSample,
  caseLabels,
  subgroups: content.cases.subgroups.map(unpackColumn),
  rows: content.rows.map((row) => ({ ...row, seeds: row.seeds.map((seed) => new Trial(seed)) })),
  layers: Object.fromEntries(Object.entries(content.layers).map(unpackLayer)),
  swapsOfSample: Map.groupBy(upTo(content.swaps.length), (swap) => content.swaps[swap].lungs),
};

export const width = run.classes.length;
export const cellOf = (column, number) => column.values[column.codes[number]];
export const classesWith = (flat, number, value = 1) =>
  upTo(width).filter((column) => flat[number * width + column] === value);

/** Another row is compared at the same seed, if it has that. */
export const trialOf = (row, seed) => row.seeds.find((trial) => trial.seed === seed) ?? row.seeds[0];

// The forms hold the user's choices. This fills them, reads them, and turns off what does not apply.

import { byId, fillSelect, numberIn } from "./dom.js";
import { run, trialOf } from "./run.js";

const [scopeForm, filterForm, layerForm] = ["scope", "filters", "layers"].map((id) => byId(id).elements);
const rivals = run.rows.filter((row) => row.seeds[0].hasDecisions);
const namesOf = (things) => things.map(({ name }) => name);
const offer = (input, isOffered) => (input.closest("label").hidden = !isOffered);

/** By their numbers, so that "under 18" comes before "18 to under 40", and 9 before 10. */
function naturalOrder(one, other) {
  const isLowest = (value) => value.startsWith("under ");
  return isLowest(other) - isLowest(one) || one.localeCompare(other, "en", { numeric: true });
}

export function fillForms() {
  fillSelect(scopeForm.row, namesOf(run.rows));
  fillSelect(scopeForm.focus, run.classes);
  fillSelect(scopeForm.column, namesOf(run.subgroups), "nothing");
  fillSelect(filterForm.truth, [...run.classes, ...(run.multilabel ? ["no finding"] : [])], "any");
  fillSelect(filterForm.rival, namesOf(rivals), "no row");
  scopeForm.focus.value = run.positive ?? 0;
  byId("focus-title").textContent = run.multilabel ? "Class to judge" : "Positive class";
  offer(scopeForm.row, run.rows.length);
  offer(filterForm.swapped, run.swaps.length);
  offer(
    layerForm.heat,
    run.rows.some((row) => row.seeds[0].heat),
  );
  offer(layerForm.regions, run.layers.regions);
  offer(layerForm.lungs, run.layers.lungs);
  fillSeeds();
  fillValues();
}

export function fillSeeds() {
  const [seeds, before] = [run.rows[scopeForm.row.value]?.seeds ?? [], numberIn(scopeForm.seed)];
  scopeForm.seed.replaceChildren(...seeds.map(({ seed }) => new Option(seed, seed, false, seed === before)));
  offer(scopeForm.seed, seeds.length > 1);
}

export function fillValues() {
  const values = run.subgroups[scopeForm.column.value]?.values ?? [];
  const options = values.map((value, code) => new Option(value, code));
  scopeForm.value.replaceChildren(...options.sort((one, other) => naturalOrder(one.text, other.text)));
  scopeForm.value.selectedIndex = 0;
  scopeForm.value.disabled = !values.length;
}

export function readScope() {
  const [row, column] = [run.rows[scopeForm.row.value], run.subgroups[scopeForm.column.value]];
  const value = numberIn(scopeForm.value);
  return {
    row,
    trial: row && trialOf(row, numberIn(scopeForm.seed)),
    focus: numberIn(scopeForm.focus),
    among: column ? run.cases.filter((kase) => column.codes[kase] === value) : run.cases,
  };
}

export function offerFiltersFor(trial) {
  for (const name of ["outcome", "rival", "order"]) filterForm[name].disabled = !trial?.hasDecisions;
  for (const name of ["least", "most"]) filterForm[name].disabled = !trial?.hasScores;
}

export const readFilters = () => ({
  truth: numberIn(filterForm.truth),
  outcome: filterForm.outcome.value,
  least: numberIn(filterForm.least),
  most: numberIn(filterForm.most),
  rival: rivals[filterForm.rival.value],
  order: filterForm.order.value,
  search: filterForm.search.value.trim(),
  swapped: filterForm.swapped.checked,
});

export const readLayers = () => Object.fromEntries([...layerForm].map((box) => [box.name, box.checked]));

export const readView = () => byId("views").elements.view.value;

// The controls above the list: filters, order and search.

const option = (value, name) => el("option", { value }, name);

const optionsOf = (choices) => Object.entries(choices).map(([value, { name }]) => option(value, name));

/** A menu that narrows the list. It is hidden when there is nothing to choose from. */
function fillMenu(id, any, values, nameOf) {
  const options = [...new Set(values)].sort().map((value) => option(value, nameOf(value)));
  fill(byId(id), option("", any), options).hidden = options.length === 0;
}

/** `onChange` gets the part of the view that a control changed. */
function drawToolbar(onChange) {
  for (const [filter, { keeps }] of Object.entries(FILTERS)) {
    if (filter !== "all" && !cases.some(keeps)) continue;
    const attributes = { value: filter, onclick: () => onChange({ filter }) };
    byId("filters").append(el("button", attributes, `${capitalised(filter)} `, el("span.muted")));
  }
  const samples = cases.flatMap((testCase) => testCase.candidate);
  const failedScores = samples.flatMap((sample) => sample.failed_scores ?? []);
  fillMenu("score", "Any score", failedScores, (score) => `Failed ${score}`);
  const tags = cases.flatMap((testCase) => testCase.tags ?? []);
  fillMenu("tag", "Any tag", tags, (tag) => tag);
  fill(byId("sort"), optionsOf(ORDERS));
  fill(byId("in"), optionsOf(SCOPES));

  for (const control of controls()) {
    control.addEventListener("input", () => onChange({ [control.id]: control.value }));
  }
  byId("problem").addEventListener("click", () => onChange({ problem: "" }));
}

/** Each has the id of the view's key that it sets. */
const controls = () => document.querySelectorAll(".toolbar select, .toolbar input");

function showChoices(view) {
  for (const control of controls()) {
    if (control.value !== view[control.id]) control.value = view[control.id];
  }
  for (const button of byId("filters").children) button.setAttribute("aria-pressed", button.value === view.filter);
  fill(byId("problem"), `Only ${view.problem} ✕`).hidden = !view.problem;
  const note = view.search.trim() && view.in !== "names" && blindSpot();
  fill(byId("blind-spot"), note).hidden = !note;
}

/** Each filter counts what it would list, given the search and the other choices. */
function showCounts(narrowedCases) {
  for (const button of byId("filters").children) {
    fill(button.lastChild, grouped(narrowedCases.filter(FILTERS[button.value].keeps).length));
  }
}

// Keeps the list and the open case in step with the address. Every control changes the view, and then shows it.

const NO_CASE = { case: "", sample: "", beside: "" };
const SAMPLE_KEYS = { candidate: "sample", baseline: "beside" };

/** What is on the screen. */
const shown = { listAddress: undefined, testCase: undefined, samples: {} };
let lastSearch = {};
let latestRequest;

/** Gives, for a text's label, the pattern to mark in it. */
function marksOf(view) {
  const pattern = view.search.trim() && patternFor(view.search.trim());
  return (label) => isInScope(view.in, label) && pattern;
}

function matchesOf(view) {
  const text = view.search.trim();
  if (text !== lastSearch.text || view.in !== lastSearch.scope) {
    const search = { text, scope: view.in };
    lastSearch = search;
    if (text) {
      fill(byId("count"), "Searching the conversations…");
      search.matches = findMatches(text, view.in, () => lastSearch === search);
    }
    shown.listAddress = undefined;
  }
  return lastSearch.matches;
}

function showList(view, matches) {
  const listAddress = addressOf({ ...view, ...NO_CASE });
  if (listAddress === shown.listAddress) return;
  shown.listAddress = listAddress;
  const narrowedCases = narrowed(view, matches);
  const listed = sorted(narrowedCases.filter(FILTERS[view.filter].keeps), view.sort);
  showCounts(narrowedCases);
  list.draw({ cases: listed, view, matches, marks: marksOf(view), onPick: openCase });
}

/** Without a case in the view, `preferred` stays open if it is still listed. */
function caseToOpen(view, preferred) {
  if (view.case) return cases.find(({ id }) => id === view.case);
  const listed = list.listing.cases;
  return listed.includes(preferred) ? preferred : listed[0];
}

async function showView(preferred) {
  const request = {};
  latestRequest = request;
  const view = currentView();
  showChoices(view);
  const matches = await matchesOf(view);
  if (request !== latestRequest) return;
  showList(view, matches);

  const testCase = caseToOpen(view, preferred);
  shown.testCase = testCase;
  list.markOpen(testCase);
  if (!testCase) {
    drawNoCase(view.case);
    return;
  }
  shown.samples = chosenSamples(testCase, view, matches);
  if (location.hash || preferred) {
    replaceView({ ...view, case: testCase.id, sample: shown.samples.candidate?.number ?? "" });
  }
  const samples = {};
  for (const [side, sample] of Object.entries(shown.samples)) samples[side] = sample && (await withDetails(sample));
  if (request === latestRequest) drawCase(testCase, samples, marksOf(view), openSample);
}

/** For a change of filter, order or search. */
function changeList(change) {
  const before = currentView();
  const view = { ...before, ...change, ...NO_CASE };
  // A word is one step for Back, and not one for each letter.
  if (before.search && change.search) replaceView(view);
  else pushView(view);
  // A new order is asked for to see what comes first.
  return showView(change.sort ? undefined : shown.testCase);
}

/** `side` and `sample` are optional. */
async function openCase(testCase, side, sample) {
  const view = { ...currentView(), ...NO_CASE, case: testCase.id };
  if (sample) view[SAMPLE_KEYS[side]] = sample.number;
  if (testCase === shown.testCase && location.hash) replaceView(view);
  else pushView(view);
  await showView();
  revealCase();
}

function openSample(side, sample) {
  replaceView({ ...currentView(), case: shown.testCase.id, [SAMPLE_KEYS[side]]: sample.number });
  return showView();
}

/** For a link in the overview, which leaves no earlier choice in its way. */
async function jumpTo(part) {
  pushView({ ...DEFAULT_VIEW, ...part });
  await showView();
  byId(part.case ? "detail" : "explorer").scrollIntoView();
}

/** For Back, Forward and a link. */
async function followAddress() {
  const isLinkToCase = currentView().case !== "";
  await showView();
  if (isLinkToCase) byId("detail").scrollIntoView();
}

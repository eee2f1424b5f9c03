// A view is all that the reader chose. It lives in the address, so that links, Back and Reload work.

const DEFAULT_VIEW = {
  filter: "all",
  score: "",
  tag: "",
  problem: "",
  search: "",
  in: "everything",
  sort: "worst",
  case: "",
  sample: "",
  // The number of the baseline's sample.
  beside: "",
};
const CHOICES = { filter: FILTERS, in: SCOPES, sort: ORDERS };

function currentView() {
  const view = { ...DEFAULT_VIEW };
  for (const [key, value] of new URLSearchParams(location.hash.slice(1))) {
    const isChoice = !Object.hasOwn(CHOICES, key) || Object.hasOwn(CHOICES[key], value);
    if (Object.hasOwn(view, key) && isChoice) view[key] = value;
  }
  return view;
}

function addressOf(view) {
  const chosen = Object.entries(view).filter(([key, value]) => value !== DEFAULT_VIEW[key]);
  return `#${new URLSearchParams(chosen)}`;
}

/** Makes `view` a step that Back undoes. */
function pushView(view) {
  if (addressOf(view) !== addressOf(currentView())) history.pushState(null, "", addressOf(view));
}

function replaceView(view) {
  history.replaceState(null, "", addressOf(view));
}

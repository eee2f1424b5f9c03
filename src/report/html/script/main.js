// Start-up and the keyboard.

function stepCase(step) {
  const listed = list.listing.cases;
  const next = listed[listed.indexOf(shown.testCase) + step];
  if (!next) return;
  list.rowOf(next).focus({ preventScroll: true });
  openCase(next);
}

function stepSample(step) {
  const samples = shown.testCase?.candidate ?? [];
  const next = samples[samples.indexOf(shown.samples.candidate) + step];
  if (next) openSample("candidate", next);
}

const KEYS = {
  "/": () => byId("search").focus(),
  j: () => stepCase(1),
  k: () => stepCase(-1),
  h: () => stepSample(-1),
  l: () => stepSample(1),
};
const KEYS_IN_LIST = { ...KEYS, ArrowDown: KEYS.j, ArrowUp: KEYS.k, ArrowLeft: KEYS.h, ArrowRight: KEYS.l };

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, select")) return;
  const keys = event.target.closest("#cases") ? KEYS_IN_LIST : KEYS;
  if (!keys[event.key]) return;
  event.preventDefault();
  keys[event.key]();
}

restoreTheme();
drawOverview(jumpTo);
drawToolbar(changeList);
list.drawHead();
byId("more").addEventListener("click", () => list.drawMore());
document.addEventListener("keydown", onKey);
addEventListener("popstate", followAddress);
byId("waiting").remove();
document.querySelector("main").hidden = false;
followAddress();

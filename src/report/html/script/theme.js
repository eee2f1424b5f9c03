// Light or dark: the system's choice, until the reader makes one.

const THEME_KEY = "agentops-eval theme";

/** A sandboxed page has no storage, and its theme then lasts until it is closed. */
function withStorage(use) {
  try {
    return use(localStorage);
  } catch {
    return undefined;
  }
}

function restoreTheme() {
  const theme = withStorage((storage) => storage.getItem(THEME_KEY));
  if (theme) document.documentElement.dataset.theme = theme;
}

function switchTheme() {
  const { dataset } = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  dataset.theme = (dataset.theme ?? system) === "dark" ? "light" : "dark";
  withStorage((storage) => storage.setItem(THEME_KEY, dataset.theme));
}

// The top of the page: the verdict, the figures, the chart of scores, and the lists that lead to cases.

const VERDICT_TONES = {
  pass: "passed",
  fail: "failed",
  incomplete: "error",
  shard: "neutral",
  regressed: "failed",
  inconclusive: "error",
  improved: "passed",
  no_change: "passed",
};

function reasonList(reasons) {
  const items = reasons.map((reason) => el("li", capitalised(reason)));
  return el("ul.reasons", items);
}

/** A table whose first column names the rows. */
function figureTable(headings, rows) {
  const head = headings.map((heading) => el("th.number", heading));
  const row = ([name, ...values]) => {
    const cells = values.map((value) => el("td.number", value));
    return el("tr", el("th", { scope: "row" }, name), cells);
  };
  return el("table.figures", el("thead", el("tr", el("td"), head)), el("tbody", rows.map(row)));
}

function banner({ verdict, word, reasons, resume, about, tiles }) {
  const tone = VERDICT_TONES[verdict];
  const fact = ({ name, value }) => el("div", el("dt", name), el("dd", value));
  const tile = ({ label, value, note }) => el("div.tile", el("dt", label), el("dd.value", value), el("dd.note", note));
  return el(
    `header.panel.banner.${tone}`,
    el(
      "div.headline",
      el("h1", el("span.verdict", icon(tone), word), " ", runs.candidate.name),
      el("dl.about", about.map(fact)),
      el("button.plain.theme", { onclick: switchTheme }, "◐ Theme"),
    ),
    reasonList(reasons),
    resume && el("p.notice.resume", "Continue it with ", el("code", resume)),
    el("dl.tiles", tiles.map(tile)),
  );
}

function estimateMark(estimate, side) {
  const [low, high] = estimate.interval;
  const label = `${side}: ${estimate.text}, ${estimate.about}`;
  const place = { "--low": low, "--high": high, "--value": estimate.value };
  return el(`div.estimate.${side}`, { role: "img", "aria-label": label, title: label, ...place });
}

function changeCell({ baseline, candidate, change }) {
  if (!change) return el("td.number.change");
  if (candidate.value < baseline.value) return el("td.number.change.failed", `▼ ${change}`);
  return el("td.number.change.passed", `▲ ${change}`);
}

function scoreRow(score) {
  const { name, baseline, candidate, samples } = score;
  const marks = [baseline && estimateMark(baseline, "baseline"), estimateMark(candidate, "candidate")];
  return el(
    "tr",
    el("th", { scope: "row" }, name, samples && el("small.samples-behind", `in ${counted(samples, "sample")}`)),
    el("td.plot", el("div.track", marks)),
    baseline && el("td.number.muted", baseline.text),
    el("td.number", candidate.text),
    baseline && changeCell(score),
  );
}

function scoresPanel({ scores, comparison }) {
  if (scores.length === 0) return el("section.panel", el("h2", "Scores"), el("p.muted", "No sample was graded."));
  let caption = "Means with 95% intervals";
  let headings = [el("th.number", "Mean")];
  if (comparison) {
    caption += `, over the graded samples of ${comparison.paired}`;
    const key = (side) => el("th.number", el(`span.key.${side}`), capitalised(side));
    headings = [key("baseline"), key("candidate"), el("th.number.change", "Change")];
  }
  const ticks = ["0", "50%", "100%"].map((tick) => el("span", tick));
  const head = el("thead", el("tr", el("td"), el("th.plot", el("div.axis", ticks)), headings));
  const table = el("table", { "--rows": scores.length }, head, el("tbody", scores.map(scoreRow)));
  return el("section.panel.scores", el("h2", "Scores", el("small", caption)), table);
}

function comparisonPanel({ verdict, title, reasons, costs }) {
  const rows = costs.map(({ name, baseline, candidate, change }) => [name, baseline, candidate, change]);
  return el(
    "section.panel.comparison",
    el("h2", icon(VERDICT_TONES[verdict]), title),
    reasonList(reasons),
    figureTable(["Baseline", "Candidate", "Change"], rows),
  );
}

function problemList(problems, onPick) {
  const item = ({ key, status, message, place, samples }) => {
    const attributes = { title: "List these cases", onclick: () => onPick({ problem: key }) };
    const what = el("span.what", el("span.message", message), place && el("code.muted", place));
    return el("li", el("button", attributes, icon(status), what, el("span.number", counted(samples, "sample"))));
  };
  return el("ul.problem-list", problems.map(item));
}

function problemsPanel({ problems, more_problems: more }, onPick) {
  const title = el("h2", "Commonest problems", more > 0 && el("small", `${grouped(more)} more in the cases below`));
  return el("section.panel.problems", title, problemList(problems, onPick));
}

function warningsPanel(warnings, onPick) {
  const title = el("h2", "Commonest warnings", el("small", "They fail no sample"));
  return el("section.panel.warnings", title, problemList(warnings, onPick));
}

function rootCausesPanel(causes, onPick) {
  const title = el("h2", "Root causes", el("small", "Where a failure in the agent's spans began"));
  return el("section.panel.causes", title, problemList(causes, onPick));
}

const linkButton = (text, title, onclick) => el("button.plain", { title, onclick }, text);

function tagsPanel(tags, onPick) {
  const row = ({ name, pass_rate: passRate, minimum, is_below_minimum: isBelow }) => [
    linkButton(name, "List these cases", () => onPick({ tag: name })),
    isBelow ? badge("failed", `${GLYPHS.failed} ${passRate}`) : passRate,
    minimum,
  ];
  const headings = ["Pass rate", tags.some((tag) => tag.minimum) && "Minimum"];
  return el("section.panel.tags", el("h2", "Tags"), el("div.scrolls", figureTable(headings, tags.map(row))));
}

function knownFailuresPanel(known, onPick) {
  const item = ({ scenario, reason, outcome, now_passes: nowPasses }) => {
    const what = el("span.what", el("span.message", `${scenario}: ${reason}`), el("span.muted", outcome));
    const onclick = () => onPick({ filter: "known failures", search: scenario, in: "names" });
    return el("li", el("button", { title: "List these cases", onclick }, icon(nowPasses ? "passed" : "neutral"), what));
  };
  const title = el("h2", "Known failures", el("small", "Outside the gate and the pass rate"));
  return el("section.panel.known", title, el("ul.problem-list.scrolls", known.map(item)));
}

function slowestPanel(hops, onPick) {
  const row = ({ kind, name, p50, p95, calls, slowest_case: id, slowest_sample: sample }) => {
    const link = linkButton(name, "Open its slowest call", () => onPick({ case: id, sample }));
    return [[link, " ", el("small", kind)], p50, p95, calls];
  };
  return el("section.panel.slowest", el("h2", "Slowest hops"), figureTable(["p50", "p95", "Calls"], hops.map(row)));
}

/** `onPick` gets the view that shows what was clicked. */
function drawOverview(onPick) {
  const { comparison, problems } = overview;
  const beside = present([
    comparison && comparisonPanel(comparison),
    problems.length > 0 && problemsPanel(overview, onPick),
  ]);
  const unlessEmpty = (panel, items) => items.length > 0 && panel(items, onPick);
  const below = present([
    unlessEmpty(tagsPanel, overview.tags),
    unlessEmpty(warningsPanel, overview.warnings),
    unlessEmpty(knownFailuresPanel, overview.known_failures),
    unlessEmpty(slowestPanel, overview.slowest),
    unlessEmpty(rootCausesPanel, overview.root_causes),
  ]);
  fill(
    byId("overview"),
    banner(overview.banner),
    el("div.panels", scoresPanel(overview), beside.length > 0 && el("div.stack", beside)),
    below.length > 0 && el("div.panels.small", below),
  );
}

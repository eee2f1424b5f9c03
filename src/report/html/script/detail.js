// The open case: a sample's failed checks, and its conversation next to the baseline's.

const CHANGE_TONES = { broken: "failed", "broken, or unlucky": "error", "newly flaky": "error", fixed: "passed" };

function caseBadges(testCase) {
  const { required, change } = testCase;
  return [
    required && badge("neutral", "required"),
    change && badge(CHANGE_TONES[change] ?? "neutral", change),
    isFlaky(testCase) && change !== "newly flaky" && badge("error", "flaky"),
    testCase.known_failure && badge("neutral", "known failure"),
    FILTERS.warned.keeps(testCase) && badge("error", "warning"),
    FILTERS.replayed.keeps(testCase) && badge("neutral", "replayed"),
    FILTERS.retried.keeps(testCase) && badge("neutral", "retried"),
  ];
}

/** `tone` is `failed`, or `error` for a warning. */
function checkCard({ score, key, turn, place, message, miss }, tone, side, marks) {
  const field = (label, title) => {
    const draw = score === "world" && label === "actual" ? diffPassage : passage;
    return el("div.field", el("h5", title), draw(miss[label] || "(nothing)", marks(label)));
  };
  const where = el("code.muted", dotted(place, key, turn && `turn ${turn}`));
  const card = el(`section.finding.${tone}`, el("h4", icon(tone), el("span", `${score}: ${message}`), where));
  if (tone === "error") card.firstChild.append(badge("error", "warning"));
  if (side === "baseline") card.firstChild.append(badge("neutral", "in the baseline"));
  if (miss?.expected || miss?.actual) {
    const actualTitle = runs.baseline ? `Actual, in the ${side}` : "Actual";
    card.append(el("div.fields", field("expected", "Expected"), field("actual", actualTitle)));
  }
  if (miss?.note) card.append(field("note", "Note"));
  return card;
}

function findingCard(status, title, text, pattern) {
  const heading = el("h4", icon(status), el("span", title));
  return el(`section.finding.${status}`, heading, text && el("div.field", passage(text, pattern)));
}

function findings({ candidate, baseline }, marks) {
  if (!candidate) return [];
  const { checks, warnings, error, replay_miss: replayMiss, judged, status } = candidate;
  const cards = checks.map((check) => checkCard(check, "failed", "candidate", marks));
  if (error) cards.push(findingCard("error", `Could not be graded: ${error.message}`, error.detail, marks("error")));
  cards.push(...warnings.map((check) => checkCard(check, "error", "candidate", marks)));
  if (replayMiss) cards.push(findingCard("neutral", `Run live: ${replayMiss.message}`, replayMiss.detail));
  // A judge's reason for a failure is in its check.
  for (const { pass, reason } of judged) {
    if (pass) cards.push(findingCard("passed", "judge: the rubric is met", reason, marks("judge")));
  }
  // An improvement is explained by what used to fail.
  if (status === "passed" && baseline) {
    cards.push(...baseline.checks.map((check) => checkCard(check, "failed", "baseline", marks)));
  }
  return cards;
}

const shellWord = (text) => (/^[\w./@+-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`);

/** Says why some or all of a conversation is not here. */
function omission(testCase, sample, run) {
  const seeAll = ["See all of it with ", el("code", `${run.show} ${shellWord(testCase.id)}`)];
  if (sample.cut) return el("p.notice", "Some of this conversation is cut for length. ", seeAll);
  if (sample.turns) return undefined;
  if (run.has_journal) return el("p.notice", "This conversation is left out to keep the file small. ", seeAll);
  return el("p.notice", "This run's journal was not in .eval/ when the report was written, so there is no conversation.");
}

function sampleTitle({ number, status, costs, extra }) {
  return dotted(`Sample ${number}, ${status}`, costs, extra && "taken only to settle the comparison");
}

function sampleButtons(testCase, side, open, onPick) {
  const button = (sample) => {
    const attributes = {
      id: `sample-${side}-${sample.number}`,
      title: sampleTitle(sample),
      "aria-label": sampleTitle(sample),
      "aria-pressed": sample.number === open.number,
      onclick: () => onPick(side, sample),
    };
    const look = `button.sample.${sample.status}${sample.extra ? ".extra" : ""}`;
    return el(look, attributes, `${GLYPHS[sample.status]} ${sample.number}`);
  };
  return el("div.samples", { role: "group", "aria-label": "Samples" }, testCase[side].map(button));
}

function scoreItem({ name, value, failed }) {
  if (failed) return el("li.failed", `${GLYPHS.failed} ${name} `, el("b", value));
  return el("li", `${name} `, el("b", value));
}

function sideHead(testCase, side, samples, onPick) {
  const run = runs[side];
  const sample = samples[side];
  const title = runs.baseline && el("h4", capitalised(side), run.name !== side && el("code", run.name));
  if (!sample) return el("div.side", title, el("p.notice", "This run has no sample of this case."));
  // The others are spelled out in the findings.
  const problems = side === "baseline" ? [sample.error?.message] : [];
  if (side === "baseline" && samples.candidate?.status !== "passed") {
    problems.push(...sample.checks.map((check) => check.message));
  }
  return el(
    "div.side",
    title,
    sampleButtons(testCase, side, sample, onPick),
    el("ul.sample-scores", el("li", sample.costs), sample.scores.map(scoreItem)),
    present(problems).map((message) => el("p.earlier", `${GLYPHS.failed} ${message}`)),
    omission(testCase, sample, run),
  );
}

function caseHead(testCase) {
  const { id, tags, known_failure: reason } = testCase;
  return [
    el("h3", el("span", id), caseBadges(testCase), tags && el("small.tags", `tags: ${tags.join(", ")}`)),
    reason && el("p.notice", `This case is outside the gate: ${reason}`),
  ];
}

/** `samples` has one for each side, with its details. */
function drawCase(testCase, samples, marks, onPickSample) {
  const heads = SIDES.map((side) => sideHead(testCase, side, samples, onPickSample));
  const turnCount = Math.max(...SIDES.map((side) => samples[side]?.turns?.length ?? 0));
  const turns = [];
  for (let number = 1; number <= turnCount; number++) {
    turns.push(SIDES.map((side) => turnCard(samples, side, number, marks)));
  }

  const columns = runs.baseline ? "div.columns.two" : "div.columns";
  const focused = document.activeElement.id;
  fill(byId("detail"), caseHead(testCase), el(columns, heads), findings(samples, marks), el(columns, turns));
  for (const button of byId("detail").querySelectorAll(".sample[aria-pressed=true]")) {
    button.parentNode.scrollTop = button.offsetTop - button.offsetHeight * 1.5;
  }
  if (focused.startsWith("sample-")) byId(focused)?.focus({ preventScroll: true });
}

function drawNoCase(wantedId) {
  const text = wantedId ? ["This report has no case named ", el("code", wantedId), "."] : "No case to show.";
  fill(byId("detail"), el("p.empty", text));
}

/** Beside the list or below it, the case's beginning must be in sight. */
function revealCase() {
  const { top } = byId("detail").getBoundingClientRect();
  if (top < 0 || top > innerHeight * 0.7) byId("detail").scrollIntoView();
}

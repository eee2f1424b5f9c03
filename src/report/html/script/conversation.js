// One turn of a conversation: its steps and its span waterfall.

const DEEPEST_INDENT = 8;

function spanRow({ name, kind, depth, start, end, took, error }, marks) {
  const hasFailed = error !== undefined;
  const indent = { "--depth": Math.min(depth, DEEPEST_INDENT) };
  return el(
    `li.span.${hasFailed ? "failed" : kind}`,
    { title: dotted(`${kind} span`, error) },
    el("span.name", indent, hasFailed && icon("failed"), highlighted(name, marks("span"))),
    el("span.lane", el("span.bar", { "--start": start, "--length": end - start })),
    el("span.number", took),
  );
}

function waterfall({ spans, facts }, marks) {
  const rows = spans.map((span) => spanRow(span, marks));
  const lines = facts.map(({ label, text }) => [el("dt", label), el("dd", text)]);
  const summary = el("summary", counted(spans.length, "span"));
  return el("details.waterfall", { open: "" }, summary, el("ol", rows), el("dl.facts", lines));
}

/** The calls of `turn` that `other` does not have. */
function differingCalls(turn, other) {
  const differing = new Set();
  if (!other) return differing;
  const unmatched = [...other.steps];
  for (const step of turn.steps.filter(({ label }) => CALL_LABELS.includes(label))) {
    const twin = unmatched.findIndex(({ label, text }) => label === step.label && text === step.text);
    if (twin >= 0) unmatched.splice(twin, 1);
    else differing.add(step);
  }
  return differing;
}

function stepList(turn, other, marks) {
  const differing = differingCalls(turn, other);
  const row = (step) => {
    const author = step.author && el("small.author", step.author);
    const said = el("div.said", author, passage(step.text, marks(step.label)));
    if (differing.has(step)) {
      said.classList.add("differs");
      said.prepend(badge("differs", "differs"));
    }
    return el(`li.step.${step.label}`, el("span.label", step.label), said);
  };
  return el("ol.steps", turn.steps.map(row));
}

/** `samples` has one for each side. `marks` gives the pattern to mark in a text with a given label. */
function turnCard(samples, side, number, marks) {
  const turnOf = (sample) => sample?.turns?.[number - 1];
  const turn = turnOf(samples[side]);
  if (!turn) {
    return el("div.turn.absent", samples[side]?.turns && `${capitalised(side)}: ended before turn ${number}`);
  }
  const other = turnOf(side === "candidate" ? samples.baseline : samples.candidate);
  const title = runs.baseline ? `${capitalised(side)}, turn ${number}` : `Turn ${number}`;
  const failedKeys = new Set(samples[side].checks.filter((check) => check.turn === number).map((check) => check.key));
  const failures = [...failedKeys].map((key) => badge("failed", `${GLYPHS.failed} ${key}`));
  return el(
    "section.turn",
    el("h4", title, el("small", turn.costs), failures),
    stepList(turn, other, marks),
    turn.spans.length > 0 && waterfall(turn, marks),
  );
}

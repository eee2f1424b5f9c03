// Finding text in the run's own samples.

const SNIPPET_CHARS_BEFORE = 30;
const SNIPPET_CHARS_AFTER = 70;
const CALL_LABELS = ["call", "proposed", "waiting", "rejected"];

/** Where to search. A scope with `labels` looks only at texts that have one of them. */
const SCOPES = {
  everything: { name: "Everywhere" },
  answers: { name: "In answers", labels: ["answer"] },
  messages: { name: "In user messages", labels: ["user"] },
  tools: { name: "In tool calls", labels: [...CALL_LABELS, "result"] },
  checks: { name: "In checks and errors", labels: ["check", "expected", "actual", "note", "judge", "error"] },
  spans: { name: "In spans", labels: ["span"] },
  names: { name: "In case names", labels: ["case"] },
};

const isInScope = (scope, label) => SCOPES[scope].labels?.includes(label) ?? true;

/** Matches `text` itself, in any letter case. */
const patternFor = (text) => new RegExp(`(${text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")})`, "iu");

/** The conversation comes first, since a check only quotes it. */
function* labelledTexts({ turns, checks, warnings, error, judged }) {
  for (const turn of turns ?? []) yield* turn.steps;
  for (const { message, place, miss } of [...checks, ...warnings]) {
    yield { label: "check", text: `${message} ${place}` };
    for (const [label, text] of Object.entries(miss ?? {})) yield { label, text };
  }
  if (error) yield { label: "error", text: `${error.message} ${error.detail}` };
  for (const { reason } of judged) yield { label: "judge", text: reason };
  for (const span of turns?.flatMap((turn) => turn.spans) ?? []) {
    yield { label: "span", text: dotted(span.name, span.error) };
  }
}

function snippet(text, found) {
  const start = Math.max(0, found.index - SNIPPET_CHARS_BEFORE);
  const end = found.index + found[0].length + SNIPPET_CHARS_AFTER;
  const part = text.slice(start, end).toWellFormed().replace(/\s+/g, " ");
  return `${start > 0 ? "…" : ""}${part}${end < text.length ? "…" : ""}`;
}

function matchInSample(details, pattern, scope) {
  for (const { label, text } of labelledTexts(details)) {
    const found = isInScope(scope, label) && pattern.exec(text);
    if (found) return { label, snippet: snippet(text, found) };
  }
  return undefined;
}

/** By case, its first match. It gives up as soon as `isWanted` turns false. */
async function findMatches(text, scope, isWanted) {
  const pattern = patternFor(text);
  const patternInJson = patternFor(JSON.stringify(text).slice(1, -1));
  const matchInCase = async (testCase) => {
    if (isInScope(scope, "case") && pattern.test(testCase.id)) return { label: "case" };
    for (const sample of testCase.candidate) {
      const line = await lineOf(sample);
      // Most lines are ruled out without being parsed.
      const match = patternInJson.test(line) && matchInSample(JSON.parse(line), pattern, scope);
      if (match) return { ...match, sample };
    }
    return undefined;
  };

  const matches = new Map();
  for (const testCase of cases) {
    if (!isWanted()) break;
    const match = await matchInCase(testCase);
    if (match) matches.set(testCase, match);
  }
  return matches;
}

/** What a search cannot see, if there is any such thing. */
function blindSpot() {
  const { has_journal: hasJournal, shortened } = runs.candidate;
  if (!hasJournal) return "This page has no conversations, so only names, checks and errors were searched.";
  if (shortened === 0) return undefined;
  return `There may be more matches: the page cuts or leaves out the text of ${counted(shortened, "sample")}.`;
}

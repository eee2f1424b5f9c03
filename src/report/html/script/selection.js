// Which cases a view lists, in what order, and which of their samples it opens.

const withStatus = (status) => (sample) => sample.status === status;
const regular = (samples) => samples.filter((sample) => !sample.extra);

/** `NaN` without a graded sample, which is neither above nor below any other rate. */
function passRate(samples) {
  const count = (status) => regular(samples).filter(withStatus(status)).length;
  return count("passed") / (count("passed") + count("failed"));
}

const isFlaky = ({ candidate }) => passRate(candidate) > 0 && passRate(candidate) < 1;
const isWorse = ({ paired, candidate, baseline }) => paired && passRate(candidate) < passRate(baseline);
const isBetter = ({ paired, candidate, baseline }) => paired && passRate(candidate) > passRate(baseline);
const hasPassed = ({ candidate }) => candidate.length > 0 && regular(candidate).every(withStatus("passed"));

/** A filter that `keeps` the cases with such a sample, and `opens` it. */
const anySample = (opens) => ({ keeps: ({ candidate }) => regular(candidate).some(opens), opens });

/** As the run's own figures do, these filters leave known failures out. */
const inGate = ({ keeps, opens }) => ({ keeps: (testCase) => !testCase.known_failure && keeps(testCase), opens });

const FILTERS = {
  all: { keeps: () => true },
  failed: inGate(anySample(withStatus("failed"))),
  errors: inGate(anySample(withStatus("error"))),
  flaky: inGate({ keeps: isFlaky }),
  worse: inGate({ keeps: isWorse }),
  better: inGate({ keeps: isBetter, opens: withStatus("passed") }),
  passed: inGate({ keeps: hasPassed }),
  warned: anySample((sample) => sample.warned),
  "known failures": { keeps: (testCase) => Boolean(testCase.known_failure) },
  retried: anySample((sample) => sample.retried),
  replayed: anySample((sample) => sample.replay),
};

/** An order with a `measure` ranks a case by its highest sample. */
const ORDERS = {
  worst: { name: "Worst first" },
  time: { name: "Slowest first", measure: (sample) => sample.duration_ms },
  tokens: { name: "Most tokens first", measure: (sample) => sample.tokens },
};

/** The sample with the highest measure, and that measure. */
function peak(testCase, measure) {
  let highest = { value: -1 };
  for (const sample of testCase.candidate) {
    if (measure(sample) > highest.value) highest = { sample, value: measure(sample) };
  }
  return highest;
}

const failedScore = (score) => (sample) => sample.failed_scores?.includes(score);
const hadProblem = (problem) => (sample) => sample.problems?.includes(problem);

/** The cases that pass all of a view but its filter. `matches` is that of its search, if it has one. */
function narrowed(view, matches) {
  return cases.filter((testCase) => {
    if (matches && !matches.has(testCase)) return false;
    if (view.tag && !testCase.tags?.includes(view.tag)) return false;
    if (view.score && !testCase.candidate.some(failedScore(view.score))) return false;
    return !view.problem || testCase.candidate.some(hadProblem(view.problem));
  });
}

function sorted(listed, order) {
  const { measure } = ORDERS[order];
  if (!measure) return listed;
  const values = new Map(listed.map((testCase) => [testCase, peak(testCase, measure).value]));
  return listed.toSorted((a, b) => values.get(b) - values.get(a));
}

/** The first sample that passes the earliest of `tests` that any passes. */
function firstBy(samples, ...tests) {
  for (const test of present(tests)) {
    const sample = samples.find(test);
    if (sample) return sample;
  }
  return samples[0];
}

/** The sample that shows why the view lists this case. */
function tellingSample(testCase, view, matches) {
  const { measure } = ORDERS[view.sort];
  const highest = measure && peak(testCase, measure).sample;
  return firstBy(
    testCase.candidate,
    (sample) => sample === matches?.get(testCase)?.sample,
    view.problem && hadProblem(view.problem),
    view.score && failedScore(view.score),
    (sample) => sample === highest,
    FILTERS[view.filter].opens,
    withStatus("failed"),
    withStatus("error"),
    (sample) => sample.problems,
  );
}

/** Beside a failure goes a baseline sample that passed, and beside an improvement one that failed. */
function contrastingSample(testCase, candidate) {
  const showsImprovement = isBetter(testCase) && candidate.status === "passed";
  return firstBy(testCase.baseline, withStatus(showsImprovement ? "failed" : "passed"), withStatus("failed"));
}

/** The samples that the view names, or else those that tell most. */
function chosenSamples(testCase, view, matches) {
  const numbered = (samples, number) => samples.find((sample) => sample.number === Number(number));
  const candidate = numbered(testCase.candidate, view.sample) ?? tellingSample(testCase, view, matches);
  const baseline = numbered(testCase.baseline, view.beside) ?? contrastingSample(testCase, candidate);
  return { candidate, baseline };
}

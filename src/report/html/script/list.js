// The list of cases, with a cell for each sample.

const PAGE_ROWS = 200;
const MOST_CELLS = 20;
const CELLS_PER_LINE = 10;

function sampleCells(testCase, side, onPick) {
  const samples = regular(testCase[side]);
  const cell = (sample) => {
    const onclick = (event) => {
      event.stopPropagation();
      onPick(testCase, side, sample);
    };
    return el(`span.cell.${sample.status}`, { title: sampleTitle(sample), onclick }, GLYPHS[sample.status]);
  };
  const tally = `${samples.filter(withStatus("passed")).length} of ${samples.length}`;
  const label = runs.baseline ? `${capitalised(side)}: ${tally} passed` : `${tally} passed`;
  const cells = samples.slice(0, MOST_CELLS).map(cell);
  if (samples.length > MOST_CELLS) cells.push(el("small", tally));
  return el("span.cells", { role: "img", "aria-label": label }, cells);
}

/** What sets a case apart in this view: its cost if that is the order, and where it matched or what went wrong. */
function caseNotes(testCase, { view, matches, marks }) {
  const notes = [];
  const sample = tellingSample(testCase, view, matches);
  const match = matches?.get(testCase);
  if (sample && ORDERS[view.sort].measure) notes.push(el("span.costs", sample.costs));
  if (match?.snippet) {
    notes.push(el("span.match", el("b", match.label), el("span", shownText(match.snippet, marks(match.label)))));
  } else if (sample?.why) {
    notes.push(el("span.why", sample.why));
  }
  return notes;
}

function caseRow(testCase, listing) {
  const title = el("span.title", el("span.id", highlighted(testCase.id, listing.marks("case"))), caseBadges(testCase));
  return el(
    "button.case.case-columns",
    { onclick: () => listing.onPick(testCase) },
    el("span.about-case", title, caseNotes(testCase, listing)),
    SIDES.map((side) => sampleCells(testCase, side, listing.onPick)),
  );
}

/** Rows are drawn a page at a time. */
const list = {
  listing: { cases: [] },
  rows: [],

  drawHead() {
    const names = runs.baseline ? SIDES.map(capitalised) : ["Samples"];
    const headings = ["Case", ...names].map((name) => el("span", name));
    fill(byId("columns"), headings);
    let widest = 1;
    for (const { candidate, baseline } of cases) {
      widest = Math.max(widest, regular(candidate).length, baseline.length);
    }
    byId("list").style.setProperty("--sides", SIDES.length);
    byId("list").style.setProperty("--cells", Math.min(widest, CELLS_PER_LINE / SIDES.length));
  },

  /** `listing` has the `cases`, the `view` with its `matches` and `marks`, and `onPick`. */
  draw(listing) {
    this.listing = listing;
    this.rows = [];
    fill(byId("cases")).scrollTop = 0;
    this.drawMore();
    fill(byId("count"), `${grouped(listing.cases.length)} of ${counted(cases.length, "case")}`);
  },

  drawMore() {
    const page = this.listing.cases.slice(this.rows.length, this.rows.length + PAGE_ROWS);
    for (const testCase of page) {
      const row = caseRow(testCase, this.listing);
      row.tabIndex = -1;
      this.rows.push(row);
      byId("cases").append(el("li", row));
    }
    byId("more").hidden = this.rows.length === this.listing.cases.length;
  },

  /** Draws as far as the case's row, if it has one. */
  rowOf(testCase) {
    const at = this.listing.cases.indexOf(testCase);
    while (at >= this.rows.length) this.drawMore();
    return this.rows[at];
  },

  /** The list is one tab stop, and the arrow keys move within it. */
  markOpen(testCase) {
    const open = this.rowOf(testCase);
    for (const row of this.rows) {
      row.setAttribute("aria-current", row === open);
      row.tabIndex = row === (open ?? this.rows[0]) ? 0 : -1;
    }
    if (open) scrollWithin(byId("cases"), open);
  },
};

/** Unlike `scrollIntoView`, this leaves the page where it is. */
function scrollWithin(box, element) {
  const lowest = element.offsetTop + element.offsetHeight - box.clientHeight;
  box.scrollTop = Math.min(Math.max(box.scrollTop, lowest), element.offsetTop);
}

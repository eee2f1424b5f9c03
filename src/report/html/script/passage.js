// A run's text on the page: in its own direction, with what was searched for marked, and folded when it is long.

const FOLDED_CHARS = 700;
const FOLDED_LINES = 10;
const MOST_MARKS = 500;
const RIGHT_TO_LEFT = /[\p{sc=Hebrew}\p{sc=Arabic}\p{sc=Syriac}\p{sc=Thaana}\p{sc=Nko}\p{sc=Adlam}]/u;
const QUOTED = /("(?:[^"\\]|\\.)*")/;

/** Splits `text` at a pattern with one group, and shows the two kinds of part each in its own way. */
function splitAt(text, pattern, showMatch, showOther = (part) => part) {
  return text.split(pattern).map((part, at) => (at % 2 === 1 ? showMatch(part) : showOther(part)));
}

function highlighted(text, pattern) {
  if (!pattern || text.split(pattern).length > MOST_MARKS * 2) return text;
  return splitAt(text, pattern, (part) => el("mark", part));
}

/** By most words. The browser's own rule goes by the first letter, which may be that of a Latin product name. */
function direction(text) {
  const words = text.split(/\s+/).filter((word) => /\p{L}/u.test(word));
  const rightToLeft = words.filter((word) => RIGHT_TO_LEFT.test(word)).length;
  return rightToLeft > 0 && rightToLeft * 2 >= words.length ? "rtl" : "ltr";
}

/** A quoted string has its own direction, so JSON stays left to right whatever its values are. */
function directedLine(line, pattern) {
  const plain = (part) => highlighted(part, pattern);
  const quoted = (part) => (RIGHT_TO_LEFT.test(part) ? el("bdi", { dir: direction(part) }, plain(part)) : plain(part));
  const unquoted = line.replace(new RegExp(QUOTED, "g"), "");
  return el("span.line", { dir: direction(unquoted) }, splitAt(line, QUOTED, quoted, plain));
}

function shownText(text, pattern) {
  if (!RIGHT_TO_LEFT.test(text)) return highlighted(text, pattern);
  return text.split("\n").map((line) => directedLine(line, pattern));
}

/** What was there before begins with `-`, and what is there now with `+`. */
function diffPassage(text, pattern) {
  const looks = { "- ": "span.line.removed", "+ ": "span.line.added" };
  const drawLine = (line) => el(looks[line.slice(0, 2)] ?? "span.line", shownText(line, pattern));
  return el("div.text", text.split("\n").map(drawLine));
}

/** Text of any length. A long one begins folded, unless it holds what was searched for. */
function passage(text, pattern) {
  const body = el("div.text", shownText(text, pattern));
  const isLong = text.length > FOLDED_CHARS || text.split("\n").length > FOLDED_LINES;
  if (!isLong || body.querySelector("mark")) return body;
  body.classList.add("folded");
  const onclick = ({ target }) => fill(target, body.classList.toggle("folded") ? "Show all" : "Show less");
  return el("div", body, el("button.plain.unfold", { onclick }, "Show all"));
}

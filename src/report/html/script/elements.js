// Building elements. A string child always becomes a text node, so nothing in a run can become markup.

const byId = (id) => document.getElementById(id);

/** Nested lists as one, without the entries that a condition left out. */
const present = (items) => items.flat(Infinity).filter(Boolean);

/** `el("p.note", {title}, ...children)`. The attributes are optional; those named `on…` are listeners. */
function el(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name.startsWith("--")) element.style.setProperty(name, value);
    else if (value !== undefined) element.setAttribute(name, value);
  }
  return fill(element, children);
}

function fill(element, ...children) {
  element.replaceChildren(...present(children));
  return element;
}

const GLYPHS = { passed: "✓", failed: "✕", error: "!", neutral: "–" };

/** A status by shape as well as by colour. */
const icon = (status) => el(`span.icon.${status}`, { role: "img", "aria-label": status }, GLYPHS[status]);

const badge = (tone, text) => el(`span.badge.${tone}`, text);

const grouped = (number) => number.toLocaleString("en");

const counted = (number, noun) => `${grouped(number)} ${noun}${number === 1 ? "" : "s"}`;

const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);

const dotted = (...parts) => present(parts).join(" · ");

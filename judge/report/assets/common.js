"use strict";

const $ = (id) => document.getElementById(id);
const thousands = (number) => number.toLocaleString("en");

/** Strings among the children become text nodes: nothing here is ever parsed as markup. */
function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  for (const child of children.flat(3)) if (child || child === "") node.append(child);
  return node;
}

const withId = (id, node) => Object.assign(node, { id });
const button = (words, onclick) => Object.assign(element("button", "", words), { onclick });
const swatch = (run) => element("i", `swatch s${run % 8}`);

function fold(title, ...children) {
  return element("details", "", element("summary", "", title), element("div", "stack", children));
}

function alertOf(message) {
  const node = element("p", "alert", message);
  node.setAttribute("role", "alert");
  return node;
}

/** What is on screen is kept after the # of the address, so that a link leads back to it. */
const address = () => new URLSearchParams(location.hash.slice(1));

function keepInAddress(values) {
  const kept = address();
  for (const [name, value] of Object.entries(values)) value ? kept.set(name, value) : kept.delete(name);
  history.replaceState(null, "", `#${kept}`);
}

/** The words and "quoted phrases" of a search. */
const termsOf = (search) => [...search.toLowerCase().matchAll(/"([^"]+)"?|(\S+)/g)].map((found) => found[1] || found[2]);

$("theme").onclick = () => {
  const root = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  root.dataset.theme = (root.dataset.theme || system) === "dark" ? "light" : "dark";
};


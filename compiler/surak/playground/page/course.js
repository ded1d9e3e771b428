// The lessons, their marks, and what the browser remembers of them.

import { el, inline, prose } from "./dom.js";
import settings from "./settings.js";
import { problemBox } from "./verdicts.js";

const SCRATCH = { name: "scratch", title: "Scratch", start: settings.sample };
const PAGES = [SCRATCH, ...settings.lessons];
const STORED = "surak.1"; // the format's version is in each key
const unsaved = new Map(); // for a browser that keeps nothing

export function recall(what, page) {
  const key = `${STORED}.${what}.${page.name}`;
  try {
    return unsaved.get(key) ?? localStorage.getItem(key);
  } catch {
    return null;
  }
}

export function remember(what, page, text) {
  const key = `${STORED}.${what}.${page.name}`;
  try {
    localStorage.setItem(key, text);
    unsaved.delete(key);
  } catch {
    unsaved.set(key, text);
  }
}

export const pageAt = (hash) => PAGES.find(({ name }) => `#${name}` === hash) ?? SCRATCH;
export const isLesson = (page) => page !== SCRATCH;

export function navigation(current) {
  return PAGES.map((page, number) => {
    const isPassed = recall("passed", page);
    const properties = { href: `#${page.name}`, ariaCurrent: page === current ? "page" : null };
    const badge = number > 0 && el("b", isPassed ? { ariaLabel: "passed" } : {}, isPassed ? "✓" : String(number));
    return el(`a.${isPassed ? "passed" : ""}`, properties, badge, page.title);
  });
}

export function lessonView(lesson, showSolution) {
  const solution = el("button", { onclick: showSolution, title: "Undo brings your text back" }, "Show the solution");
  return [
    el("h2", `${PAGES.indexOf(lesson)}. ${lesson.title}`),
    prose(lesson.text),
    el("p.task", el("b", "Your task. "), inline(lesson.task)),
    el("details", el("summary", "A hint"), prose(lesson.hint), solution),
  ];
}

export function marksView(lesson, { checks, passed }, reveal) {
  const next = PAGES[PAGES.indexOf(lesson) + 1];
  const items = checks.map(({ claim, passed, problem }) =>
    el(
      `li.${passed ? "proved" : "refuted"}`,
      el("b", passed ? "✓ " : "✗ Not yet: "),
      claim,
      problem && problemBox(problem, reveal, "refuted", "Why not"),
    ),
  );
  const onward = next ? el("a", { href: `#${next.name}` }, `Next: ${next.title}`) : "That was the last lesson.";
  return [el("h2", passed ? "Passed" : "Not passed yet"), el("ul.checks", items), passed && el("p", onward)];
}

// Errors, and the five verdicts on each kernel.

import { el, scroller } from "./dom.js";
import { racePicture } from "./race.js";

const PROPERTIES = {
  bounds: "Every index is inside its array",
  races: "No two threads clash over an element",
  barriers: "A block's threads all reach each barrier",
  init: "Shared and local memory is written before it is read",
  faults: "No division by zero, and no failed assert",
};
const SIGNS = { proved: "✓", refuted: "✗", unknown: "?" };
const MOST_FINDINGS = 3;

export function problemBox(problem, reveal, tone = "refuted", title = problem.kind) {
  const [mark] = problem.marks;
  const link = mark && el("button.link", { onclick: () => reveal(mark) }, `line ${mark.line}`);
  // Words may wrap, but source and its carets must stay in line.
  const lines = problem.text.split("\n").map((line) => el(`span.${line.startsWith("   |") ? "" : "words"}`, line));
  return el(`div.problem.${tone}`, el("h4", title, link), scroller("pre", lines));
}

export function failureBox(message) {
  return el("div.problem.refuted.failure", scroller("pre", message));
}

export function verdictsView({ kernels, errors }, reveal) {
  if (!kernels.length && !errors.length) {
    return el("p.quiet", "There is no kernel yet. Mark a function with ", el("code", "@sk.kernel"), ".");
  }
  return [errors.map((error) => problemBox(error, reveal)), kernels.map((k) => kernelView(k, reveal))];
}

/** What this launch shows is an error. What only some other launch would show is a warning. */
export function underlines({ kernels, errors }) {
  const findings = kernels.flatMap((kernel) =>
    shown(kernel).map(({ finding, isOfLaunch }) => {
      const isCertain = finding.verdict === "refuted" && (isOfLaunch || !kernel.launch);
      return { ...finding, severity: isCertain ? "error" : "warning" };
    }),
  );
  return [...errors.map((error) => ({ ...error, severity: "error" })), ...findings];
}

/** A property's findings for all launches are left out if this launch has its own. */
function shown({ launch, all }) {
  const own = (launch?.findings ?? []).map((finding) => ({ finding, isOfLaunch: true }));
  const others = (all?.findings ?? []).filter(({ property }) => !launch || launch.verdicts[property] === "proved");
  const both = [...own, ...others.map((finding) => ({ finding, isOfLaunch: false }))];
  return both.sort((a, b) => (b.finding.verdict === "refuted") - (a.finding.verdict === "refuted"));
}

function kernelView(kernel, reveal) {
  const findings = shown(kernel);
  const race = kernel.launch?.race ?? kernel.all?.race;
  const boxes = findings.slice(0, MOST_FINDINGS).map(({ finding, isOfLaunch }) => {
    const title = `${finding.property}: ${finding.verdict}, for ${isOfLaunch ? "this" : "some"} launch`;
    return problemBox(finding, reveal, finding.verdict, title);
  });
  const more = findings.length - MOST_FINDINGS;
  return el(
    "div.kernel",
    (kernel.launch || kernel.all) && table(kernel),
    !kernel.all && el("p.quiet", el("code", kernel.name), ` has no verdicts${kernel.launch ? " for every launch" : ""}, as ${kernel.whyNot}.`),
    race && racePicture(race),
    boxes,
    more > 0 && el("p.quiet", `And ${more} more, underlined in the program.`),
  );
}

function table({ name, launch, all }) {
  const row = (title, report) =>
    el(
      "tr",
      el("th", { scope: "row" }, title, el("small", report.launches.replace(/^(the launch|all) /, ""))),
      Object.keys(PROPERTIES).map((property) => {
        const verdict = report.verdicts[property];
        return el("td", el(`span.verdict.${verdict}`, el("b", { ariaHidden: "true" }, SIGNS[verdict]), verdict));
      }),
    );
  const heads = Object.entries(PROPERTIES).map(([property, title]) => el("th", { scope: "col", title }, property));
  return scroller(
    "div",
    el(
      "table.verdicts",
      el("thead", el("tr", el("th", el("code", name)), heads)),
      el("tbody", launch && row(`This launch, line ${launch.line}`, launch), all && row("Every launch", all)),
    ),
  );
}

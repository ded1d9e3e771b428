// A race, drawn: threads against memory cells, barrier by barrier. See `races.py`.

import { el, scroller } from "./dom.js";

const LETTERS = { reads: "R", writes: "W", updates: "A" };

export function racePicture(race) {
  const cells = race.cells.map(({ number, name }) =>
    el(`th.${number === race.clash[0].cell ? "contested" : ""}`, { scope: "col" }, el("span", name)),
  );
  const phases = race.phases.map((phase) => el("tbody", divider(race, phase), threadRows(race, phase)));
  return el(
    "figure.race",
    el("figcaption", caption(race)),
    scroller("div", el("table", el("thead", el("tr", el("td"), cells)), phases)),
    el("p.quiet", `R reads, W writes, A is atomic. Replayed with ${race.launch}; a few threads are shown, up to the clash.`),
  );
}

function threadName(race, number) {
  const { name } = race.threads.find((thread) => thread.number === number);
  return race.sameBlock ? name.replace(/ of block .*/, "") : name;
}

function caption(race) {
  const cell = race.cells.find(({ number }) => number === race.clash[0].cell).name;
  const sides = race.clash.map(({ thread, kind, line }) => `${threadName(race, thread)} ${kind} it on line ${line}`);
  const apart = race.hasBlocks ? "They are in different blocks, which nothing orders." : "Nothing orders them.";
  const why = race.sameBlock ? "No barrier comes between them." : apart;
  return [el("b", "Race on ", el("code", cell), ": "), `${sides.join(", and ")}. ${why}`];
}

function divider(race, phase) {
  const words = phase ? `after barrier ${phase}` : "from the start";
  return el(`tr.phase.${phase ? "barrier" : ""}`, el("th", { colSpan: race.cells.length + 1 }, el("span", words)));
}

function threadRows(race, phase) {
  return race.threads.map(({ number }) => {
    const isOwn = (touch) => touch.phase === phase && touch.thread === number;
    const [touches, clashes] = [race.touches.filter(isOwn), race.clash.filter(isOwn)];
    const head = el(`th.${clashes.length ? "contested" : ""}`, { scope: "row" }, threadName(race, number));
    return touches.length > 0 && el("tr", head, race.cells.map((cell) => square(race, cell, touches, clashes)));
  });
}

function square(race, cell, touches, clashes) {
  const here = touches.filter((touch) => touch.cell === cell.number);
  const clash = clashes.find((touch) => touch.cell === cell.number);
  const kinds = [...new Set((clash ? [clash] : here).map((touch) => touch.kind))];
  const look = clash ? "clash" : kinds.includes("writes") ? "writes" : kinds[0];
  const title = [...new Set(here.map(({ kind, line }) => `${kind} ${cell.name} on line ${line}`))].join("\n");
  const mark = look && el(`span.touch.${look}`, { title }, kinds.map((kind) => LETTERS[kind]).join(""));
  return el(`td.${cell.number === race.clash[0].cell ? "contested" : ""}`, mark);
}

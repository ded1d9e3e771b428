// What a run gave: where each launch ran, what was printed, and the arrays that were written.

import { el, fill, scroller } from "./dom.js";
import { image, plot } from "./pictures.js";
import { racePicture } from "./race.js";
import { problemBox } from "./verdicts.js";
import { fromBase64 } from "./webgpu.js";

const FEW = 32; // numbers, which are clearer as they are than in a picture

/** The verdicts may show the same race already. */
export function outputView({ launches, printed, arrays, unshown, errors, race }, reveal, showsRace) {
  const parts = [
    errors.map((error) => problemBox(error, reveal)),
    race && showsRace && racePicture(race),
    arrays.map(arrayView),
    unshown.length > 0 && el("p.quiet", `Also written, and not shown: ${unshown.join(", ")}.`),
    printed && scroller("pre.printed", printed),
    launches.length > 0 && el("ul.launches", launches.map(launchView)),
  ];
  const isEmpty = !parts.flat().some(Boolean);
  return isEmpty ? el("p.quiet", "The program launched nothing and printed nothing.") : parts;
}

function launchView({ kernel, line, count, outcome, words }) {
  const times = count > 1 ? `, ${count} times,` : "";
  return el(`li.${outcome}`, el("code", kernel), ` on line ${line}${times} ${words}.`);
}

function arrayView(array) {
  const values = new Float32Array(fromBase64(array.values).buffer);
  const views = {
    Numbers: numbers,
    ...(values.length > 0 && { Plot: plot }),
    ...(values.length > 0 && array.isImage && { Image: image }),
  };
  const body = el("div.view");
  const buttons = Object.entries(views).map(([name, view]) => el("button", { onclick: (event) => choose(event.target, view) }, name));
  function choose(chosen, view) {
    buttons.forEach((button) => (button.ariaPressed = String(button === chosen)));
    fill(body, view(array, values));
  }
  buttons.at(values.length > FEW ? -1 : 0).click();
  const title = el("h3", el("code", array.name), el("small", `${array.shape.join(" × ")} ${array.type}`));
  return el("div.array", el("div.heading", title, el("div.choices", buttons)), body);
}

function numbers({ rows, shape, type, isWhole }) {
  const isList = shape.length === 1 && type !== "records";
  const body = isList
    ? el("ol.numbers", rows.map(([text], at) => el("li", el("small", String(at)), text)))
    : el("table.numbers", rows.map((row, at) => el("tr", el("th", String(at)), row.map((text) => el("td", text)))));
  const isFolded = shape.length === 3 && type !== "records";
  const folding = isFolded && el("p.quiet", `Each row holds ${shape[1]} runs of ${shape[2]}, one after another.`);
  return [scroller("div", body), folding, !isWhole && el("p.quiet", "Only its start is shown.")];
}

// An array's values as a plot or as an image.

import { el } from "./dom.js";

const WIDTH = 600;
const HEIGHT = 200;
const MOST_DOTS = 100;
// From dark to light, so that order shows without colour too.
const RAMP = [[13, 18, 56], [38, 84, 156], [52, 160, 160], [190, 214, 110], [255, 250, 224]];

function range(values) {
  let [low, high] = [Infinity, -Infinity];
  for (const value of values) {
    if (Number.isFinite(value)) [low, high] = [Math.min(low, value), Math.max(high, value)];
  }
  const share = (value) => (high > low ? (value - low) / (high - low) : 0.5);
  return { low, high, share };
}

const short = (value) => (Number.isFinite(value) ? String(Number(value.toPrecision(4))) : "");

function oddities(values) {
  const count = values.reduce((total, value) => total + !Number.isFinite(value), 0);
  return count > 0 && el("p.quiet", `${count} of the values are NaN, infinite or beyond f32, and are left blank.`);
}

/** Each column of pixels goes through its least and greatest value, so that no spike is lost. */
function outline(values, share) {
  const columns = new Map();
  values.forEach((value, at) => {
    const x = Math.round(values.length > 1 ? (at * WIDTH) / (values.length - 1) : WIDTH / 2);
    const y = HEIGHT * (1 - share(value));
    const [top, bottom] = columns.get(x) ?? [y, y];
    columns.set(x, Number.isFinite(value) ? [Math.min(top, y), Math.max(bottom, y)] : columns.get(x));
  });
  const runs = [[]]; // a column with no finite value ends one
  for (const [x, ys] of columns) {
    if (ys) runs.at(-1).push(...ys.map((y) => `${x},${y.toFixed(1)}`));
    else runs.push([]);
  }
  return runs.filter((run) => run.length > 0);
}

function svgNode(tag, attributes) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  Object.entries(attributes).forEach(([name, value]) => node.setAttribute(name, value));
  return node;
}

export function plot({ name }, values) {
  const { low, high, share } = range(values);
  const runs = outline(values, share);
  const svg = svgNode("svg", { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, preserveAspectRatio: "none" });
  Object.assign(svg, { role: "img", ariaLabel: `${name}, from ${short(low)} to ${short(high)}` });
  svg.append(...runs.map((run) => svgNode("polyline", { points: run.join(" ") })));
  if (values.length <= MOST_DOTS) svg.append(svgNode("path", { d: runs.flat().map((point) => `M${point}h0`).join("") }));
  const ends = (axis, first, last) => el(`div.axis.${axis}`, el("span", first), el("span", last));
  const frame = [ends("y", short(high), short(low)), svg, ends("x", "0", String(values.length - 1))];
  return [el("div.plot", frame), oddities(values)];
}

function onRamp(share) {
  const at = share * (RAMP.length - 1);
  const below = Math.min(Math.floor(at), RAMP.length - 2);
  return RAMP[below].map((level, k) => level + (RAMP[below + 1][k] - level) * (at - below));
}

/** Floats that are meant to go from 0 to 1 often overshoot a little. */
function fullLevel(type, high) {
  return type === "bool" || (type.startsWith("f") && high < 4) ? 1 : 255;
}

export function image({ name, type, shape: [height, width, channels = 1] }, values) {
  const { low, high, share } = range(values);
  const full = fullLevel(type, high);
  const pixels = new ImageData(width, height);
  for (let at = 0; at < width * height; at++) {
    const own = values.subarray(at * channels, (at + 1) * channels);
    if (own.every(Number.isFinite)) {
      const colour = channels === 1 ? onRamp(share(own[0])) : own.map((level) => (255 * level) / full);
      pixels.data.set([...colour, 255].slice(0, 4), 4 * at);
    }
  }
  const canvas = el("canvas", { width, height, role: "img", ariaLabel: `${name}, as an image` });
  canvas.getContext("2d").putImageData(pixels, 0, 0);
  const bar = el("span.ramp");
  bar.style.background = `linear-gradient(to right, ${RAMP.map((colour) => `rgb(${colour})`)})`;
  const legend = channels === 1 ? [short(low), bar, short(high)] : `${"RGBA".slice(0, channels)}, each from 0 to ${full}`;
  return [canvas, el("div.legend", legend), oddities(values)];
}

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
    if (!Number.isFinite(value)) return;
    const x = Math.round(values.length > 1 ? (at * WIDTH) / (values.length - 1) : WIDTH / 2);
    const y = HEIGHT * (1 - share(value));
    const [top, bottom] = columns.get(x) ?? [y, y];
    columns.set(x, [Math.min(top, y), Math.max(bottom, y)]);
  });
  return [...columns].flatMap(([x, ys]) => ys.map((y) => `${x},${y.toFixed(1)}`));
}

export function plot({ name }, values) {
  const { low, high, share } = range(values);
  const points = outline(values, share);
  const [svg, line, dots] = ["svg", "polyline", "path"].map((tag) =>
    document.createElementNS("http://www.w3.org/2000/svg", tag),
  );
  svg.setAttribute("viewBox", `0 0 ${WIDTH} ${HEIGHT}`);
  svg.setAttribute("preserveAspectRatio", "none");
  Object.assign(svg, { role: "img", ariaLabel: `${name}, from ${short(low)} to ${short(high)}` });
  line.setAttribute("points", points.join(" "));
  if (values.length <= MOST_DOTS) dots.setAttribute("d", points.map((point) => `M${point}h0`).join(""));
  svg.append(line, dots);
  const ends = (axis, first, last) => el(`div.axis.${axis}`, el("span", first), el("span", last));
  const frame = [ends("y", short(high), short(low)), svg, ends("x", "0", String(values.length - 1))];
  return [el("div.plot", frame), oddities(values)];
}

function onRamp(share) {
  const at = share * (RAMP.length - 1);
  const below = Math.min(Math.floor(at), RAMP.length - 2);
  return RAMP[below].map((level, k) => level + (RAMP[below + 1][k] - level) * (at - below));
}

export function image({ name, shape: [height, width, channels = 1] }, values) {
  const { low, high, share } = range(values);
  const scale = high > 1 ? 1 : 255;
  const pixels = new ImageData(width, height);
  for (let at = 0; at < width * height; at++) {
    const own = values.subarray(at * channels, (at + 1) * channels);
    if (own.every(Number.isFinite)) {
      const colour = channels === 1 ? onRamp(share(own[0])) : own.map((level) => level * scale);
      pixels.data.set([...colour, 255].slice(0, 4), 4 * at);
    }
  }
  const canvas = el("canvas", { width, height, role: "img", ariaLabel: `${name}, as an image` });
  canvas.getContext("2d").putImageData(pixels, 0, 0);
  const bar = el("span.ramp");
  bar.style.background = `linear-gradient(to right, ${RAMP.map((colour) => `rgb(${colour})`)})`;
  return [canvas, channels === 1 && el("div.legend", short(low), bar, short(high)), oddities(values)];
}

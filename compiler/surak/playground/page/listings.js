// The code for each chosen target, side by side.

import { el, fill, scroller } from "./dom.js";

const NAMES = {
  ir: "Surak IR",
  llvm: "LLVM",
  ptx: "PTX",
  cuda: "CUDA C",
  hip: "HIP",
  opencl: "OpenCL",
  glsl: "GLSL",
  wgsl: "WGSL",
  metal: "Metal",
};
const USUAL = ["ptx", "cuda", "wgsl"];

/** Gives a function that tells which are chosen. */
export function targetChooser(parent, targets, onchange) {
  const boxes = targets.map((value) => el("input", { type: "checkbox", value, checked: USUAL.includes(value), onchange }));
  fill(parent, boxes.map((box) => el("label", box, NAMES[box.value] ?? box.value)));
  return () => boxes.filter((box) => box.checked).map((box) => box.value);
}

export function listingsView({ kernels }) {
  if (!kernels.length) return el("p.quiet", "Code appears here once a kernel compiles.");
  return kernels.map(({ name, targets }) =>
    scroller(
      "div.listings",
      targets.map(({ target, text, isRefused }) =>
        el(
          `div.listing.${isRefused ? "refused" : ""}`,
          el("h3", NAMES[target] ?? target, el("small", isRefused ? `${name} is refused` : name)),
          scroller("pre", text),
        ),
      ),
    ),
  );
}

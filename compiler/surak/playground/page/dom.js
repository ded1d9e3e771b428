// Every node of the page is made here. A string only ever becomes text, never markup.

export const byId = (id) => document.getElementById(id);

/** `el("p.note", { title }, "text", child)`. Children that are null or false are left out. */
export function el(name, ...parts) {
  const [tag, ...classes] = name.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes.filter(Boolean));
  const hasProperties = parts[0]?.constructor === Object;
  if (hasProperties) Object.assign(node, parts.shift());
  fill(node, ...parts);
  return node;
}

export function fill(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
}

/** A lesson's words: blank lines part paragraphs, and backticks mark code. */
export function prose(text) {
  return text.trim().split(/\n\n+/).map((paragraph) => el("p", inline(paragraph)));
}

export function inline(text) {
  return text.split("`").map((part, k) => (k % 2 ? el("code", part) : part));
}

/** A box that scrolls, which the keyboard can then reach. */
export function scroller(name, ...children) {
  return el(`${name}.scroller`, { tabIndex: 0 }, ...children);
}

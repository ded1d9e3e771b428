// The editor, and the underlines in it.

import * as cm from "./codemirror.js";

const { tags } = cm;
const colours = cm.HighlightStyle.define([
  { tag: [tags.keyword, tags.bool, tags.null], color: "var(--keyword)" },
  { tag: [tags.number, tags.string], color: "var(--literal)" },
  { tag: tags.comment, color: "var(--quiet)", fontStyle: "italic" },
  { tag: [tags.meta, tags.function(tags.definition(tags.variableName))], color: "var(--accent)" },
  { tag: tags.definition(tags.className), color: "var(--accent)" },
]);

export class Editor {
  #view;
  #extensions;

  constructor(parent, { onChange, onRun }) {
    const run = { key: "Mod-Enter", run: () => (onRun(), true) };
    const keys = [run, ...cm.defaultKeymap, ...cm.historyKeymap, ...cm.lintKeymap, cm.indentWithTab];
    this.#extensions = [
      cm.lineNumbers(),
      cm.lintGutter(),
      cm.history(),
      cm.indentOnInput(),
      cm.bracketMatching(),
      cm.python(),
      cm.indentUnit.of("    "),
      cm.syntaxHighlighting(colours),
      cm.keymap.of(keys),
      cm.EditorView.contentAttributes.of({ "aria-label": "Program. Escape and then Tab leaves it." }),
      cm.EditorView.updateListener.of((update) => update.docChanged && onChange()),
    ];
    this.#view = new cm.EditorView({ parent });
  }

  get text() {
    return this.#view.state.doc.toString();
  }

  /** A new document, with no history. */
  open(doc) {
    this.#view.setState(cm.EditorState.create({ doc, extensions: this.#extensions }));
  }

  /** An edit like any other, so it can be undone. */
  replace(insert) {
    const changes = { from: 0, to: this.#view.state.doc.length, insert };
    this.#view.dispatch({ changes, annotations: cm.isolateHistory.of("full") });
  }

  /** Each problem has a `severity`, a `cause` and its `marks`. */
  underline(problems) {
    const diagnostics = problems.flatMap(({ severity, cause, marks }) =>
      marks.map((mark) => ({
        ...this.#range(mark),
        severity,
        message: mark.label ? `${cause}: ${mark.label}` : cause,
      })),
    );
    this.#view.dispatch(cm.setDiagnostics(this.#view.state, diagnostics));
  }

  reveal(mark) {
    const { from, to } = this.#range(mark);
    this.#view.dispatch({ selection: { anchor: from, head: to }, scrollIntoView: true });
    this.#view.focus();
  }

  #range({ line, start, end }) {
    const { doc } = this.#view.state;
    const { from, to } = doc.line(Math.min(Math.max(line, 1), doc.lines));
    return { from: Math.min(from + start, to), to: Math.min(from + end, to) };
  }
}

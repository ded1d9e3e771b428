// What happens when: typing, Run, marking, and changing the page.

import * as course from "./course.js";
import { byId, el, fill } from "./dom.js";
import { Editor } from "./editor.js";
import { Engine } from "./engine.js";
import { listingsView, targetChooser } from "./listings.js";
import { outputView } from "./output.js";
import settings from "./settings.js";
import { failureBox, underlines, verdictsView } from "./verdicts.js";
import { openGpu } from "./webgpu.js";

const PAUSE = 300; // ms without a key, before the program is examined

byId("unstarted").remove();
const engine = new Engine(showStatus);
const editor = new Editor(byId("editor"), { onChange: edited, onRun: run });
const chosenTargets = targetChooser(byId("targets"), settings.targets, examineSoon);
const reveal = (mark) => editor.reveal(mark);
let gpu = findGpu();
let page, timer;
let edition = 0; // of the text. An answer about an earlier one is never shown as current.
let examinations = 0;
let underlined = []; // what the verdicts on this edition found

function showStatus(status) {
  fill(byId("status"), status);
  byId("stop").disabled = !status;
}

async function findGpu() {
  const found = await openGpu().catch(() => null);
  const kind = found?.isSoftware ? ", in software" : "";
  fill(byId("gpu"), found ? `WebGPU${found.name && `: ${found.name}`}${kind}` : "no WebGPU here");
  return found;
}

function show(id, children, isCurrent = true) {
  fill(byId(id), children);
  byId(id).classList.toggle("stale", !isCurrent);
}

function outdate() {
  edition += 1;
  underlined = [];
  for (const id of ["verdicts", "listings", "output", "marks"]) byId(id).classList.add("stale");
  examineSoon();
}

function edited() {
  course.remember("draft", page, editor.text);
  outdate();
}

function examineSoon() {
  clearTimeout(timer);
  timer = setTimeout(examine, PAUSE);
}

async function examine() {
  clearTimeout(timer);
  timer = null;
  const [mine, turn, text] = [edition, ++examinations, editor.text];
  const isLatest = () => mine === edition && turn === examinations;
  let waiting = ["verdicts", "listings"];
  try {
    await engine.job("Proving…", isLatest, async (ask) => {
      const verdicts = isLatest() && (await ask({ action: "verdicts", text }));
      if (!isLatest()) return;
      show(waiting.shift(), verdictsView(verdicts, reveal));
      editor.underline((underlined = underlines(verdicts)));
      const code = await ask({ action: "code", text, targets: chosenTargets() });
      if (isLatest()) show(waiting.shift(), listingsView(code));
    });
  } catch (failure) {
    if (!isLatest()) return;
    if (waiting.includes("verdicts")) editor.underline([]);
    waiting.forEach((id, k) => show(id, k === 0 && failureBox(failure.message)));
  }
}

/** Does what a button asks for, and shows the outcome unless the user has left the page. */
async function press(button, id, status, work) {
  const [mine, here] = [edition, page];
  if (byId(button).ariaDisabled === "true") return;
  if (timer) examine(); // first, so that it undoes nothing of this
  byId(button).ariaDisabled = "true";
  const view = await engine.job(status, () => here === page, work).catch((failure) => failureBox(failure.message));
  byId(button).ariaDisabled = "false";
  if (here !== page) return;
  show(id, view, mine === edition);
  byId(id).hidden = false;
  byId(id).scrollIntoView({ block: "nearest" });
}

function run() {
  const [mine, text] = [edition, editor.text];
  return press("run", "output", "Running…", async (ask) => {
    if ((await gpu)?.isLost) gpu = findGpu();
    const device = await gpu;
    let result = await ask({ action: "run", text, hasGpu: device !== null });
    while (result.dispatch) {
      const answer = await device.dispatch(result.dispatch).then(
        (buffers) => ({ buffers }),
        (error) => ({ error: error.message }),
      );
      result = await ask({ action: "resume", token: result.token, answer });
    }
    if (mine === edition) underlineAlso(result.errors);
    return outputView(result, reveal, !document.querySelector("#verdicts:not(.stale) .race"));
  });
}

/** Some errors show only in a run. */
function underlineAlso(errors) {
  const fresh = errors.filter(({ cause }) => !underlined.some((known) => known.cause === cause));
  editor.underline([...underlined, ...fresh.map((error) => ({ ...error, severity: "error" }))]);
}

function mark() {
  const [lesson, text] = [page, editor.text];
  return press("mark", "marks", "Checking…", async (ask) => {
    const marks = await ask({ action: "mark", lesson: lesson.name, text });
    if (marks.passed) course.remember("passed", lesson, "yes");
    fill(byId("pages"), course.navigation(page));
    return course.marksView(lesson, marks, reveal);
  });
}

function turnPage() {
  page = course.pageAt(location.hash);
  const isLesson = course.isLesson(page);
  fill(byId("pages"), course.navigation(page));
  fill(byId("lesson"), isLesson && course.lessonView(page, () => editor.replace(page.solution)));
  byId("lesson").hidden = byId("mark").hidden = !isLesson;
  byId("marks").hidden = true;
  show("verdicts", el("p.quiet", "They appear as you type."));
  show("output", el("p.quiet", "Press Run."));
  show("listings", []);
  editor.open(course.recall("draft", page) ?? page.start);
  outdate();
  document.querySelector("[aria-current]").scrollIntoView({ block: "nearest", inline: "center" });
}

byId("run").onclick = run;
byId("mark").onclick = mark;
byId("stop").onclick = () => engine.stop();
byId("reset").onclick = () => editor.replace(page.start);
addEventListener("hashchange", turnPage);
turnPage();

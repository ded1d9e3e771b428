// The worker of an exported site: Surak under Pyodide. The first message names its packages.

let answer;

async function download(name, method = "GET") {
  const reply = await fetch(name, { method });
  if (!reply.ok) throw new Error(`${name} is missing from the site`);
  return reply.arrayBuffer();
}

async function start(packages) {
  await download("pyodide.asm.wasm", "HEAD"); // without which Pyodide waits for ever
  const { loadPyodide } = await import("./pyodide.mjs");
  const env = { SURAK_CACHE_DIR: "/tmp/surak", SURAK_CACHE_MB: "32" };
  const [pyodide, ...archives] = await Promise.all([loadPyodide({ env }), ...packages.map((name) => download(name))]);
  const extractDir = pyodide.runPython("import site; site.getsitepackages()[0]");
  archives.forEach((archive) => pyodide.unpackArchive(archive, "zip", { extractDir }));
  answer = pyodide.runPython(`
import importlib
importlib.invalidate_caches()
import z3
from surak.playground.service import Service
Service().answer`);
}

onmessage = async ({ data }) => {
  try {
    postMessage({ answer: data.packages ? await start(data.packages) : answer(data.request) });
  } catch (error) {
    postMessage({ error: String(error.message ?? error) });
  }
};

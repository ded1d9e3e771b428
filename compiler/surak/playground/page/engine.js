// Whatever answers the page's requests: the server, or Surak itself in a worker. See `service.py`.

import settings from "./settings.js";

/** Its message is for the user. */
export class Failure extends Error {}

class Server {
  ready = Promise.resolve();
  patience = 1500; // ms that unwanted work may go on: about what starting again costs
  #name; // of the latest request

  async send(request) {
    this.#name = crypto.randomUUID();
    const reply = await fetch(`ask?${this.#name}`, { method: "POST", body: request }).catch(() => {
      throw new Failure("The server does not answer. Start it again with `surak playground`.");
    });
    if (!reply.ok) throw new Failure(`The server refused the request: ${reply.statusText}.`);
    return reply.text();
  }

  stop() {
    fetch("stop", { method: "POST" }).catch(() => {});
  }

  /** Unlike `stop`, it leaves another tab's request alone. */
  abandon() {
    fetch(`stop?${this.#name}`, { method: "POST" }).catch(() => {});
  }
}

class Pyodide {
  patience = 8000;
  #worker;
  #waiting;

  constructor() {
    this.#start();
  }

  #start() {
    this.#worker = new Worker("python.js", { type: "module" });
    this.#worker.onmessage = ({ data }) =>
      data.error ? this.#end(`Python failed in this browser: ${data.error}`) : this.#waiting.resolve(data.answer);
    this.#worker.onerror = () => this.#end("Python could not be loaded in this browser.");
    this.started = this.#exchange({ packages: settings.packages });
    this.started.catch(() => {}); // whoever waits for it is told
  }

  get ready() {
    if (!this.#worker) this.#start();
    return this.started;
  }

  #exchange(message) {
    this.#worker.postMessage(message);
    return new Promise((resolve, reject) => (this.#waiting = { resolve, reject }));
  }

  #end(why) {
    this.#worker?.terminate();
    this.#worker = null;
    this.#waiting.reject(new Failure(why));
  }

  async send(request) {
    const tooLong = `This took more than ${settings.seconds} s. Is there a loop that never ends?`;
    const timer = setTimeout(() => this.#end(tooLong), 1000 * settings.seconds);
    return this.#exchange({ request }).finally(() => clearTimeout(timer));
  }

  stop() {
    this.#end("Stopped.");
  }

  abandon() {
    this.stop();
  }
}

/** It does one job at a time. `onStatus` is told what that is, or "" when there is none. */
export class Engine {
  #backend = settings.packages ? new Pyodide() : new Server();
  #queue = Promise.resolve();
  #isStopped = false;
  #onStatus;

  constructor(onStatus) {
    this.#onStatus = onStatus;
  }

  /** `work` is given a function that sends one request. It is ended some time after it is not wanted. */
  job(status, isWanted, work) {
    const done = this.#queue.then(async () => {
      let watch;
      this.#isStopped = false;
      try {
        this.#onStatus("Starting Python…");
        await this.#backend.ready;
        this.#onStatus(status);
        watch = setInterval(() => isWanted() || this.#abandon(), this.#backend.patience);
        return await work((request) => this.#ask(request));
      } finally {
        clearInterval(watch);
        this.#onStatus("");
      }
    });
    this.#queue = done.catch(() => {});
    return done;
  }

  async #ask(request) {
    if (this.#isStopped) throw new Failure("Stopped.");
    const answer = JSON.parse(await this.#backend.send(JSON.stringify(request)));
    if (answer.failure) throw new Failure(answer.failure);
    return answer;
  }

  #abandon() {
    this.#isStopped = true;
    this.#backend.abandon();
  }

  stop() {
    this.#isStopped = true;
    this.#backend.stop();
  }
}

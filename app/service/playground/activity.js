// One run at a time, with its progress and its Stop button in view wherever the page is scrolled.

import { stream } from "./api.js";
import { $, counted, say } from "./dom.js";
import { clearError, showError } from "./errors.js";

const RETRY_MS = 1000;
const SLOW_SECONDS = 3;
const answered = new Set(); // the models that have written for this page, and so are loaded
let running;

class Run {
  #controller = new AbortController();
  #started = performance.now();
  #loading = false;
  #text = "";
  #body = {};

  get stopped() {
    return this.#controller.signal.aborted;
  }

  get seconds() {
    return (performance.now() - this.#started) / 1000;
  }

  stop() {
    this.#controller.abort();
  }

  /** A server that is starting is asked again until it is ready. */
  async stream(request, onEvent) {
    this.#body = request.body;
    const heard = (event) => (answered.add(request.body.model), onEvent(event));
    for (;;) {
      try {
        return await stream(request, heard, this.#controller.signal);
      } catch (error) {
        if (error.code !== "loading") throw error;
        this.#loading = true;
        await new Promise((waited) => setTimeout(waited, RETRY_MS));
        this.#loading = false;
      }
    }
  }

  wrote(piece) {
    this.#text += piece;
    this.show();
  }

  show() {
    say(`${Math.floor(this.seconds)} s`, "elapsed");
    say(this.#stage(), "stage");
  }

  #stage() {
    const { model, decoding, beams, suffix, constraints } = this.#body;
    if (this.#loading) return "The server is loading its model";
    if (this.#text.trim()) return `${counted(this.#text.match(/\S+/g).length, "word")} so far`;
    if (model && !answered.has(model) && this.seconds > SLOW_SECONDS) return `Waiting for ${model}, which may have to download`;
    return decoding === "beam" || beams || suffix || constraints?.choice ? "Comparing texts; the best comes at the end" : "Waiting for the first words";
  }
}

export const busy = () => Boolean(running);

/** Settles once the run has tidied up after itself. */
export async function stop() {
  while (running) {
    running.stop();
    await running.ended;
  }
}

/** Ends any earlier run. `work` takes the new one, and returns what to say at its end. */
export async function begin(work, whenStopped) {
  while (running) await stop();
  running = new Run();
  running.ended = follow(running, work, whenStopped);
}

async function follow(run, work, whenStopped) {
  clearError();
  say("Writing…");
  $("curl").hidden = true;
  $("activity").hidden = false;
  run.show();
  const ticking = setInterval(() => run.show(), 250);
  const news = await work(run).catch((error) => {
    if (run.stopped) return whenStopped;
    showError(error);
    return "The request failed.";
  });
  run.stop();
  clearInterval(ticking);
  say(news);
  if (document.activeElement === $("stop")) $("generate").focus();
  $("activity").hidden = true;
  running = undefined;
}

$("stop").addEventListener("click", stop);
addEventListener("keydown", (event) => event.key === "Escape" && !event.isComposing && !$("clause").open && stop());

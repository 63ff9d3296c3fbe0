// The messages of one scan, as they arrive.

import { scan } from "../../core/api.js";
import { redraw } from "../../core/dom.js";

const LIVE_KEPT = 100;
const LIVE_LIMIT = 1000;
// A busy tail would otherwise redraw for every packet.
const LIVE_REDRAW_MS = 250;

export class Reader {
  messages = [];
  /** The latest `progress` or `done` event. */
  progress = null;
  /** What earlier stretches of this scan read. */
  scannedBefore = 0;
  /** "running", "stopped", "failed", or the reason of `done`. */
  state = "running";
  error = null;
  #request;
  #closed;
  #stopper;
  #resume;
  #drawTimer = null;

  constructor(request, closed) {
    this.live = request.from === "live";
    this.#request = this.live ? { ...request, limit: LIVE_LIMIT } : request;
    this.#closed = closed;
    this.more();
  }

  get canResume() {
    return Boolean(this.#resume) && (this.state === "limit" || this.state === "budget");
  }

  stop() {
    this.#stopper.abort();
    if (this.state === "running") this.state = "stopped";
  }

  /** Goes on from where the scan stopped. A live one does so by itself. */
  async more() {
    this.#stopper = new AbortController();
    const signal = AbortSignal.any([this.#closed, this.#stopper.signal]);
    this.state = "running";
    try {
      do await this.#readStretch(signal);
      while (this.live && this.#resume);
      this.state = this.progress.reason;
    } catch (error) {
      if (!signal.aborted) Object.assign(this, { state: "failed", error });
    }
    redraw();
  }

  async #readStretch(signal) {
    this.scannedBefore += this.progress?.scanned ?? 0;
    this.progress = null;
    for await (const events of scan({ ...this.#request, resume: this.#resume }, signal)) {
      const found = events.filter((event) => event.type === "message");
      this.messages = this.live
        ? [...found.reverse(), ...this.messages].slice(0, LIVE_KEPT)
        : [...this.messages, ...found];
      this.progress = events.findLast((event) => "scanned" in event) ?? this.progress;
      this.#drawSoon();
    }
    this.#resume = this.progress.resume;
  }

  #drawSoon() {
    if (this.#drawTimer) return;
    const draw = () => {
      this.#drawTimer = null;
      redraw();
    };
    this.#drawTimer = setTimeout(draw, this.live ? LIVE_REDRAW_MS : 0);
  }
}

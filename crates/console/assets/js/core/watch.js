// Data that a page keeps fresh for as long as it is open.

import { call } from "./api.js";
import { redraw } from "./dom.js";

const REFRESH_MS = 3000;
const REMEMBERED = 16;

// The latest replies, so that going back or changing tabs shows something at once.
const recent = new Map();

export const forgetReplies = () => recent.clear();

function remember(path, data) {
  recent.delete(path);
  if (data) recent.set(path, data);
  if (recent.size > REMEMBERED) recent.delete(recent.keys().next().value);
}

/** Polls `path` until `signal` aborts. After a passing failure, `data` stays beside `error`. */
export function watch(path, signal) {
  const watched = { data: recent.get(path), error: null, refresh };
  let timer;
  let latest = 0;

  async function refresh() {
    clearTimeout(timer);
    const turn = ++latest;
    const outcome = await call("GET", path, undefined, signal).then(
      (data) => ({ data, error: null }),
      (error) =>
        error.status >= 400 && error.status < 429 ? { data: undefined, error } : { error },
    );
    if (signal.aborted || turn !== latest) return;
    Object.assign(watched, outcome);
    remember(path, watched.data);
    redraw();
    timer = setTimeout(refreshIfSeen, REFRESH_MS);
  }

  function refreshIfSeen() {
    if (!document.hidden) refresh();
  }

  document.addEventListener("visibilitychange", refreshIfSeen, { signal });
  signal.addEventListener("abort", () => clearTimeout(timer));
  refresh();
  return watched;
}

// Browsing, tailing and searching a topic.

import { h } from "../../core/dom.js";
import { bytes, count, plural } from "../../core/format.js";
import { amendQuery } from "../../core/route.js";
import { button } from "../../parts/controls.js";
import { muted, notice, status } from "../../parts/layout.js";
import { emptyState, errorState, skeleton } from "../../parts/states.js";
import { formQuery, formView, hasFilter, readForm, scanRequest } from "./form.js";
import { Reader } from "./reader.js";
import { MessageRows } from "./rows.js";

export function messagesTab({ name, query, signal, changes }) {
  const form = readForm(query);
  let reader;
  let rows;
  let filtered;

  function start() {
    reader?.stop();
    reader = new Reader(scanRequest(name, form), signal);
    rows = new MessageRows(name, form, signal);
    filtered = hasFilter(form);
  }

  function apply() {
    amendQuery(formQuery(form));
    start();
  }

  function toggleLive() {
    if (reader.live && reader.state === "running") return reader.stop();
    form.from = "live";
    return apply();
  }

  changes.addEventListener("produced", () => form.from === "newest" && start());
  start();
  return (topic) =>
    h(
      "section.card",
      formView(form, topic, {
        apply,
        toggleLive,
        tailing: reader.live && reader.state === "running",
      }),
      reader.state !== "failed" && progress(reader, filtered, rows),
      reader.messages.length > 0 ? rows.view(reader) : nothing(reader, filtered, start),
      footer(reader),
    );
}

function progress(reader, filtered, rows) {
  const { scanned = 0, total, bytes: read = 0 } = reader.progress ?? {};
  const running = reader.state === "running";
  const done = reader.scannedBefore + scanned;
  const all = total == null ? null : reader.scannedBefore + total;
  const found = reader.messages.length;
  const searched = `Searched ${count(done)}${all == null ? "" : ` of ${count(all)}`} · ${bytes(read)}`;
  const share = all ? Math.round((100 * done) / all) : 0;
  return h(
    "div.scan",
    reader.live &&
      running &&
      (rows.frozen ? status("Paused while a message is open") : status("Live", "good pulsing")),
    h(
      "b",
      filtered ? `${count(found)} ${found === 1 ? "match" : "matches"}` : plural(found, "message"),
    ),
    filtered && muted(searched),
    reader.state === "stopped" && muted("Stopped"),
    running &&
      !reader.live && [
        button("Cancel", { class: "quiet", onclick: () => reader.stop() }),
        h(
          "div.progress",
          { role: "progressbar", "aria-label": "Scan", "aria-valuenow": share },
          h("div", { style: { width: `${share}%` } }),
        ),
      ],
  );
}

function nothing(reader, filtered, retry) {
  const { state, live, error } = reader;
  if (error?.status === 400)
    return h("div.padded", notice("danger", "This search cannot run.", error.message));
  if (error) return errorState(error, retry);
  if (state === "running") {
    return live
      ? emptyState("message", "Waiting for messages", "New ones appear here as they are written.")
      : skeleton();
  }
  if (state !== "end")
    return emptyState("search", "Nothing so far", "The scan stopped before the end.");
  return filtered
    ? emptyState("search", "No message matches", "The scan reached the end.")
    : emptyState("message", "No messages", "There are none from where you chose to start.");
}

function footer(reader) {
  if (reader.error && reader.messages.length) {
    return h("div.padded", notice("danger", "The scan broke off.", reader.error.message));
  }
  const label = reader.state === "budget" ? "Search further" : "Load more";
  return reader.canResume && h("div.more", button(label, { onclick: () => reader.more() }));
}

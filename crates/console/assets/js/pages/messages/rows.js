// The table of messages, where a row opens to show all of one.

import { scan } from "../../core/api.js";
import { h } from "../../core/dom.js";
import { bytes, offset, timestamp } from "../../core/format.js";
import { topicHref } from "../../core/route.js";
import { button } from "../../parts/controls.js";
import { icon } from "../../parts/icons.js";
import { toast } from "../../parts/toast.js";
import { payload, preview } from "./payload.js";

const LARGEST = 16 * 1024 * 1024;
const HEADINGS = [
  ["Offset", "offset"],
  ["Partition", "number wide"],
  ["Time", "wide"],
  ["Key", "key"],
  ["Value", "main"],
  ["Size", "number wide"],
];

const identity = (message) => `${message.partition}@${message.offset}`;

export class MessageRows {
  #topic;
  #signal;
  #openAtFirst;
  /** The open messages by identity. One that was loaded in full stands in for its truncated self. */
  #open = new Map();
  #shown = [];
  #live = false;

  constructor(topic, form, signal) {
    this.#topic = topic;
    this.#signal = signal;
    this.#openAtFirst = form.limit === "1";
  }

  /** A tail holds still while one of its messages is being read. */
  get frozen() {
    return this.#live && this.#open.size > 0;
  }

  view({ messages, live }) {
    this.#live = live;
    if (this.#openAtFirst && !live) this.#toggle(messages[0]);
    this.#openAtFirst = false;
    if (!this.frozen) this.#shown = messages;
    const heading = ([label, kind]) => h("th", { scope: "col", class: kind }, label);
    return h(
      "div.table",
      h(
        "table.messages",
        { "aria-label": "Messages" },
        h("thead", h("tr", HEADINGS.map(heading))),
        h(
          "tbody",
          this.#shown.map((message) => this.#rows(message)),
        ),
      ),
    );
  }

  #toggle(message) {
    if (!this.#open.delete(identity(message))) this.#open.set(identity(message), message);
  }

  #rows(message) {
    const key = identity(message);
    const opened = this.#open.get(key);
    // Dragging across a row selects its text, and should not also open it.
    const onclick = (event) =>
      (event.target.closest("button") || getSelection().isCollapsed) && this.#toggle(message);
    const cells = [
      h(
        "button.expander",
        { type: "button", "aria-expanded": Boolean(opened) },
        icon("right"),
        offset(message.offset),
      ),
      message.partition,
      timestamp(message.time),
      preview(message.key),
      preview(message.value),
      bytes((message.key?.size ?? 0) + (message.value?.size ?? 0)),
    ];
    const summary = h(
      "tr.summary",
      { key, onclick },
      cells.map((cell, i) => h("td", { class: HEADINGS[i][1] }, cell)),
    );
    if (!opened) return summary;
    return [
      summary,
      h(
        "tr.detail",
        { key: `${key} open` },
        h("td", { colspan: HEADINGS.length }, this.#detail(opened)),
      ),
    ];
  }

  #detail(message) {
    const { partition, key, value, headers } = message;
    const link = topicHref(this.#topic, {
      from: "offset",
      offset: message.offset,
      partition,
      limit: 1,
    });
    const truncated = [key, value, ...headers.map((header) => header.value)].some(
      (part) => part?.truncated,
    );
    const header = (each) => h("div", h("dt", each.key), h("dd", preview(each.value, Infinity)));
    return h(
      "div.message",
      payload("Value", value),
      h(
        "div.beside",
        payload("Key", key),
        headers.length > 0 &&
          h(
            "section.payload",
            h("header", h("h3", "Headers")),
            h("dl.headers", headers.map(header)),
          ),
        h(
          "p.muted",
          `Partition ${partition} · offset ${message.offset} · ${timestamp(message.time)}`,
        ),
        h(
          "div.row",
          h("a.button", { href: link }, icon("link"), "Link to this message"),
          truncated && button("Load in full", { onclick: () => this.#loadInFull(message) }),
        ),
      ),
    );
  }

  async #loadInFull(message) {
    const { partition } = message;
    const request = {
      topic: this.#topic,
      partition,
      from: "offset",
      offset: message.offset,
      limit: 1,
    };
    try {
      const events = (
        await Array.fromAsync(scan({ ...request, max_bytes: LARGEST }, this.#signal))
      ).flat();
      const whole = events.find(
        (event) => event.type === "message" && event.offset === message.offset,
      );
      if (whole) this.#open.set(identity(message), whole);
      else toast("The message has been deleted since.", "danger");
    } catch (error) {
      if (!this.#signal.aborted) toast(error.message, "danger");
    }
  }
}

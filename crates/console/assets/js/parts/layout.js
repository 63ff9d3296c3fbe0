// The pieces that pages are made of.

import { h } from "../core/dom.js";
import { icon } from "./icons.js";

/** `parent` is the `[label, href]` of the list that the page belongs to. */
export const pageHeader = ({ title, parent, badges, subtitle, actions }) =>
  h(
    "div.page-header",
    h(
      "div.heading",
      parent && h("a.parent", { href: parent[1] }, icon("left"), parent[0]),
      h("div.title", h("h1", title), badges),
      subtitle && h("p.muted", subtitle),
    ),
    h("div.actions", actions),
  );

export const card = (title, content, aside) =>
  h("section.card", { "aria-label": title }, h("header", h("h2", title), aside), content);

/** A `tone` is good, info, warning or danger. Without one, a thing is grey. */
export const badge = (text, tone) => h("span.badge", { class: tone }, text);

export const status = (text, tone) => h("span.badge.status", { class: tone }, text);

export const notice = (tone, title, detail) =>
  h(
    "div.notice",
    { class: tone, role: tone === "danger" ? "alert" : "status" },
    icon(tone),
    h("p", h("strong", title), " ", detail),
  );

/** Each figure is `{ label, value, note, tone }`. */
export const stats = (...figures) =>
  h(
    "dl.stats",
    figures.map(({ label, value, note, tone }) =>
      h("div", h("dt", label), h("dd", { class: tone }, value, note && h("small", note))),
    ),
  );

/** Each tab is `{ label, href, current, count }`. */
export const tabs = (entries) =>
  h(
    "nav.tabs",
    { "aria-label": "Sections" },
    entries.map(({ label, href, current, count }) =>
      h(
        "a",
        { href, "aria-current": current ? "page" : null },
        label,
        count != null && badge(count),
      ),
    ),
  );

export const nameLink = (href, name) =>
  h("a.name", { href, title: name }, name === "" ? h("i", "(empty)") : name);

export const muted = (text) => h("span.muted", text);

/** A figure beside a bar of its share of `most`. */
export const meter = (text, value, most, tone) =>
  h(
    "span.meter",
    text,
    h(
      "span.track",
      h("span", { class: tone, style: { width: `${(100 * value) / (most || 1)}%` } }),
    ),
  );

export const largest = (rows, measure) =>
  rows.reduce((most, row) => Math.max(most, measure(row)), 0);

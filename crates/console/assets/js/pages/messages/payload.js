// A key, value or header value as JSON, text or a hex dump. All three are only ever text.

import { h } from "../../core/dom.js";
import { bytes } from "../../core/format.js";
import { iconButton } from "../../parts/controls.js";
import { badge, muted } from "../../parts/layout.js";
import { toast } from "../../parts/toast.js";
import { formatJson } from "./json.js";

const PREVIEW_LENGTH = 240;
const DUMP_WIDTH = 16;
const LONGEST_DUMP = 256 * 1024;

const hex = (binary) =>
  Array.from(binary, (byte) => byte.charCodeAt(0).toString(16).padStart(2, "0")).join(" ");

/** The start of `part`, for one line. */
export function preview(part, length = PREVIEW_LENGTH) {
  if (!part) return h("i.muted", "null");
  if (!part.size) return h("i.muted", "empty");
  return h(
    "span.mono",
    part.text?.slice(0, length) ?? muted(hex(atob(part.base64.slice(0, length)))),
  );
}

function dump(base64) {
  const binary = atob(base64);
  const lines = [];
  for (let start = 0; start < Math.min(binary.length, LONGEST_DUMP); start += DUMP_WIDTH) {
    const line = binary.slice(start, start + DUMP_WIDTH);
    const address = start.toString(16).padStart(6, "0");
    lines.push(`${address}  ${hex(line).padEnd(DUMP_WIDTH * 3)} ${line.replace(/[^ -~]/g, ".")}`);
  }
  if (binary.length > LONGEST_DUMP) lines.push("… Copy it for the rest.");
  return lines.join("\n");
}

function render(part) {
  if (part.text == null)
    return { kind: "Binary", content: h("pre.dump", { tabindex: 0 }, dump(part.base64)) };
  const json = formatJson(part.text);
  return { kind: json ? "JSON" : "Text", content: h("pre", { tabindex: 0 }, json ?? part.text) };
}

// Formatting is too dear to repeat at each redraw.
const rendered = new WeakMap();

export function payload(title, part) {
  const section = (extras, content) =>
    h("section.payload", { "aria-label": title }, h("header", h("h3", title), extras), content);
  if (!part?.size) return section(null, h("pre", preview(part)));
  if (!rendered.has(part)) rendered.set(part, render(part));
  const { kind, content } = rendered.get(part);
  const extras = [
    badge(kind),
    muted(bytes(part.size)),
    part.truncated && badge("Truncated", "warning"),
    // Browsers have a clipboard only on https and on localhost.
    navigator.clipboard && iconButton("copy", `Copy ${title.toLowerCase()}`, () => copy(part)),
  ];
  return section(extras, content);
}

const copy = (part) =>
  navigator.clipboard.writeText(part.text ?? part.base64).then(
    () => toast(part.text == null ? "Copied as Base64." : "Copied."),
    (error) => toast(error.message, "danger"),
  );

// A passing word that something has been done.

import { h, redraw } from "../core/dom.js";
import { icon } from "./icons.js";

const SHOWN_MS = 6000;

let shown = null;
let timer;

function show(next) {
  shown = next;
  redraw();
}

export function toast(text, tone = "good") {
  clearTimeout(timer);
  timer = setTimeout(show, SHOWN_MS, null);
  show({ text, tone });
}

export const toastView = () =>
  h(
    "div",
    { role: "status" },
    shown && h("div.toast", { class: shown.tone }, icon(shown.tone), shown.text),
  );

// The dialogs that create, change and delete a topic.

import { call, withQuery } from "../../core/api.js";
import { h } from "../../core/dom.js";
import { plural } from "../../core/format.js";
import { go, href, topicHref } from "../../core/route.js";
import { forgetReplies } from "../../core/watch.js";
import {
  field,
  input,
  optionalNumber,
  pairsEditor,
  wholeNumberInput,
} from "../../parts/controls.js";
import { openDialog } from "../../parts/dialog.js";
import { notice } from "../../parts/layout.js";

const path = (topic) => withQuery("topic", { topic });

export function createTopic() {
  const form = { name: "", partitions: "", replicas: "", configs: [] };
  const optional = { placeholder: "Broker's default" };
  openDialog({
    title: "Create a topic",
    action: "Create",
    body: () => [
      field(
        "Name",
        input(form, "name", { required: true }),
        "Letters, digits, dots, hyphens and underscores.",
      ),
      h(
        "div.side-by-side",
        field("Partitions", wholeNumberInput(form, "partitions", optional)),
        field("Replicas", wholeNumberInput(form, "replicas", optional)),
      ),
      pairsEditor("setting", form.configs),
    ],
    async submit() {
      const name = form.name.trim();
      await call("POST", "topics", {
        name,
        partitions: optionalNumber(form.partitions),
        replication_factor: optionalNumber(form.replicas),
        configs: Object.fromEntries(
          form.configs.map((each) => [each.name.trim(), each.value.trim()]),
        ),
      });
      forgetReplies();
      go(topicHref(name));
      return `Created ${name}.`;
    },
  });
}

export function deleteTopic({ name, records }) {
  const form = { name: "" };
  const contents = records == null ? "messages" : plural(records, "message");
  openDialog({
    title: `Delete ${name}?`,
    action: "Delete topic",
    danger: true,
    body: () => [
      notice("warning", "This cannot be undone.", `The topic and its ${contents} will be gone.`),
      field("Type the topic's name to confirm", input(form, "name")),
    ],
    ready: () => form.name.trim() === name,
    async submit() {
      await call("DELETE", path(name));
      forgetReplies();
      go(href("topics"));
      return `Deleted ${name}.`;
    },
  });
}

export function addPartitions({ name, partition_count: now }, refresh) {
  const form = { total: String(now + 1) };
  openDialog({
    title: `Add partitions to ${name}`,
    action: "Add partitions",
    body: () => [
      field(
        "New total",
        wholeNumberInput(form, "total"),
        `It has ${plural(now, "partition")} now.`,
      ),
      notice(
        "warning",
        "Partitions cannot be removed.",
        "Keys will also map to other partitions than before.",
      ),
    ],
    ready: () => Number(form.total) > now,
    async submit() {
      await call("PATCH", path(name), { partitions: Number(form.total) });
      await refresh();
      return `${name} has ${form.total} partitions.`;
    },
  });
}

export function changeConfig(topic, { name, value, source }, refresh) {
  const form = { value: value ?? "", useDefault: false };
  const onchange = (event) => {
    form.useDefault = event.target.checked;
  };
  openDialog({
    title: `Change ${name}`,
    action: "Save",
    body: () => [
      field("Value", input(form, "value", { class: "mono", disabled: form.useDefault })),
      source === "topic" &&
        h("label.check", h("input", { type: "checkbox", onchange }), "Return to the default"),
      /^(retention|cleanup)\./.test(name) &&
        notice(
          "warning",
          "This can delete messages.",
          "Those that the new value does not keep go within minutes.",
        ),
    ],
    async submit() {
      await call("PATCH", path(topic), {
        configs: { [name]: form.useDefault ? null : form.value.trim() },
      });
      await refresh();
      return `Changed ${name}.`;
    },
  });
}

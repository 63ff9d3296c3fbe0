// A group's offsets and members.

import { h } from "../../core/dom.js";
import { count, duration, offset, UNKNOWN } from "../../core/format.js";
import { topicHref } from "../../core/route.js";
import { lagColumn } from "../../parts/lag.js";
import { card, muted, nameLink } from "../../parts/layout.js";
import { emptyState } from "../../parts/states.js";
import { List, numberColumn } from "../../parts/table.js";

export const partitionKey = ({ topic, partition }) => `${topic} ${partition}`;

export function offsetsCard(query) {
  const list = new List({
    label: "Offsets",
    query,
    sort: "topic",
    key: partitionKey,
    text: partitionKey,
  });
  return ({ offsets, members }) => {
    const clients = new Map(members.map((member) => [member.id, member.client_id]));
    const reader = ({ member }) =>
      member == null
        ? muted("Unassigned")
        : h("span.clipped", { title: member }, clients.get(member) || member);
    const columns = [
      {
        id: "topic",
        label: "Topic",
        class: "main",
        cell: ({ topic }) => nameLink(topicHref(topic), topic),
        sort: partitionKey,
      },
      numberColumn("partition", "Partition", count),
      { id: "member", label: "Member", class: "wide", cell: reader, sort: (row) => row.member },
      { ...numberColumn("committed", "Committed", offset, "wide"), cell: committed },
      numberColumn("end", "End offset", offset, "wide"),
      lagColumn(offsets),
      numberColumn("lag_seconds", "Behind by", duration, "wide"),
    ];
    return offsets.length
      ? card("Offsets", list.view(columns, offsets), list.filterBox("Filter by topic"))
      : card(
          "Offsets",
          emptyState("topics", "No offsets", "The group has committed none that you may see."),
        );
  };
}

function committed({ topic, partition, committed: position }) {
  if (position == null) return UNKNOWN;
  const href = topicHref(topic, { from: "offset", offset: position, partition });
  return h("a", { href, title: "Show what the group reads next" }, offset(position));
}

export function membersCard() {
  const list = new List({ label: "Members", sort: "client", key: (member) => member.id });
  const who = (member) => [
    h("b", member.client_id),
    h("div.muted.mono", member.instance_id ?? member.id),
  ];
  const share = ({ topic, partitions }) => h("div", topic, " ", muted(partitions.join(", ")));
  const assigned = ({ assignment }) =>
    assignment.length ? assignment.map(share) : muted("Nothing");
  const columns = [
    {
      id: "client",
      label: "Client",
      class: "wraps",
      cell: who,
      sort: (member) => member.client_id,
    },
    {
      id: "host",
      label: "Host",
      class: "mono wide",
      cell: ({ host }) => host.replace(/^\//, ""),
      sort: ({ host }) => host,
    },
    { label: "Assigned", class: "wraps", cell: assigned },
  ];
  return ({ members }) =>
    card(
      "Members",
      members.length
        ? list.view(columns, members)
        : emptyState("groups", "No members", "No consumer is running in this group."),
    );
}

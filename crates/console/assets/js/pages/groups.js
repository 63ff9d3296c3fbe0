// The list of consumer groups.

import { h } from "../core/dom.js";
import { count, duration, UNKNOWN } from "../core/format.js";
import { watch } from "../core/watch.js";
import { catchUp, groupColumn, isBehind, lagColumn, stateColumn } from "../parts/lag.js";
import { badge, notice, pageHeader, stats } from "../parts/layout.js";
import { emptyState, pageBody } from "../parts/states.js";
import { List, numberColumn } from "../parts/table.js";

const topicNames = ({ topics }) =>
  h(
    "span.row",
    { title: topics.join(", ") },
    h("span.clipped", topics[0] ?? UNKNOWN),
    topics.length > 1 && badge(`+${topics.length - 1}`),
  );

const columns = (groups) => [
  groupColumn,
  stateColumn,
  {
    id: "topics",
    label: "Topics",
    class: "wide",
    cell: topicNames,
    sort: (group) => group.topics[0],
  },
  numberColumn("member_count", "Members", count, "wide"),
  lagColumn(groups),
  numberColumn("lag_seconds", "Behind by", duration),
  { ...numberColumn("catch_up_seconds", "Catches up in", duration, "wide"), cell: catchUp },
];

export function groupsPage(query, signal) {
  const watched = watch("groups", signal);
  const text = (group) => [group.id, group.state, ...group.topics].join(" ");
  const list = new List({ label: "Groups", query, sort: "id", key: (group) => group.id, text });
  const body = ({ groups, complete }) => [
    !complete && notice("warning", "Some groups may be missing.", "A broker did not list its own."),
    totals(groups),
    h(
      "section.card",
      h("div.toolbar", list.filterBox("Filter by group, topic or state")),
      groups.length
        ? list.view(columns(groups), groups)
        : emptyState(
            "groups",
            "No groups",
            "A group appears when a consumer joins it, if you may see it.",
          ),
    ),
  ];
  return {
    title: "Groups",
    view: () => [pageHeader({ title: "Consumer groups" }), pageBody(watched, body)],
  };
}

function totals(groups) {
  const behind = groups.filter(isBehind).length;
  return stats(
    { label: "Groups", value: count(groups.length) },
    { label: "With members", value: count(groups.filter((group) => group.member_count).length) },
    { label: "Over 30 s behind", value: count(behind), tone: behind && "warning" },
    { label: "Total lag", value: count(groups.reduce((total, group) => total + group.lag, 0)) },
  );
}

// How a group's state and lag are shown, wherever it appears.

import { count, duration, UNKNOWN } from "../core/format.js";
import { groupHref } from "../core/route.js";
import { largest, meter, muted, nameLink, status } from "./layout.js";

// A group that commits every five seconds is always a little behind.
const BEHIND_SECONDS = 30;

const STATES = new Map([
  ["Stable", ["Stable", "good"]],
  ["PreparingRebalance", ["Rebalancing", "warning"]],
  ["CompletingRebalance", ["Rebalancing", "warning"]],
  ["Assigning", ["Assigning", "warning"]],
  ["Reconciling", ["Reconciling", "warning"]],
]);

export const groupState = (state) => status(...(STATES.get(state) ?? [state ?? "Unknown"]));

export const isBehind = (lagging) => lagging.lag_seconds >= BEHIND_SECONDS;

export function catchUp({ lag, catch_up_seconds: seconds }) {
  if (lag == null) return UNKNOWN;
  if (lag === 0) return muted("Caught up");
  return seconds == null ? muted("Not gaining") : duration(seconds);
}

export const groupColumn = {
  id: "id",
  label: "Group",
  class: "main",
  cell: (group) => nameLink(groupHref(group.id), group.id),
  sort: (group) => group.id,
};

export const stateColumn = {
  id: "state",
  label: "State",
  class: "wide",
  cell: (group) => groupState(group.state),
  sort: (group) => group.state,
};

/** Its bars are to the scale of the worst of `rows`. */
export function lagColumn(rows) {
  const most = largest(rows, (row) => row.lag);
  return {
    id: "lag",
    label: "Lag",
    class: "number metered",
    cell: (row) => meter(count(row.lag), row.lag, most, isBehind(row) && "warning"),
    sort: (row) => row.lag,
  };
}

// The brokers' log directories, and what is wrong with them.

import { h } from "../core/dom.js";
import { bytes, plural } from "../core/format.js";
import { status } from "./layout.js";
import { numberColumn, table } from "./table.js";

export const directoriesOf = (cluster) =>
  cluster.brokers.flatMap((broker) =>
    broker.log_dirs.map((dir) => ({ broker: broker.id, ...dir })),
  );

// A sentence for each kind of fault that any directory has.
export function directoryProblems(directories) {
  const are = (number, one, many, problem) =>
    number > 0 && `${number} ${number === 1 ? `${one} is` : `${many} are`} ${problem}.`;
  const inState = (state) =>
    are(
      directories.filter((dir) => dir.state === state).length,
      "log directory",
      "log directories",
      state,
    );
  const damaged = directories.flatMap((dir) => dir.damaged).length;
  return [inState("offline"), inState("full"), are(damaged, "replica", "replicas", "damaged")];
}

function state({ state, damaged }) {
  if (state === "offline") return status("Offline", "danger");
  if (state === "full") return status("Full", "danger");
  if (damaged.length) return status(plural(damaged.length, "damaged replica"), "warning");
  return status("Online", "good");
}

function cause(dir) {
  const refusal = dir.state === "full" && "Produces are refused until there is room.";
  return [dir.offline_reason, refusal, ...dir.damaged].filter(Boolean).map((text) => h("p", text));
}

export function directoriesTable(directories) {
  const columns = [
    { label: "Broker", cell: (dir) => h("b", `Broker ${dir.broker}`) },
    { label: "Directory", class: "mono wide", cell: (dir) => dir.path },
    { label: "State", cell: state },
    numberColumn("usable", "Free", bytes),
    numberColumn("total", "Size", bytes, "wide"),
    { label: "Cause", class: "wraps wide", cell: cause },
  ];
  return table("Log directories", columns, directories, (dir) => `${dir.broker} ${dir.path}`);
}

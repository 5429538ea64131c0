// The pools of every namespace.

import { get } from "../api.js";
import { h } from "../dom.js";
import { empty, meter, row, table } from "../widgets.js";

export const title = () => "Pools";

export const load = () => get("ui/pools");

export function draw(pools) {
  const poolRow = ({ metadata, spec, status }) => row(metadata.uid,
    [h("div.line", {}, h("strong", {}, metadata.name), h("span.muted", {}, metadata.namespace)), h("div.description", {}, spec.description)],
    h("div.line", {}, meter("Slots in use", status.occupied, spec.slots), `${status.occupied} of ${spec.slots}`),
    status.waiting,
  );
  return h("div.page.narrow", {},
    h("h1", {}, "Pools"),
    h("div.card", {}, pools.length
      ? table(["Pool", "Slots in use", "Tasks waiting"], pools.map(poolRow))
      : empty("No pools", "A Pool limits how many tasks of a namespace use something at once.")),
  );
}

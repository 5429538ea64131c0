// A Dag's backfills.

import { attempt } from "../actions/dialog.js";
import { dagUrl, send } from "../api.js";
import { h } from "../dom.js";
import { action, badge, empty, meter, row, table, when } from "../widgets.js";

export function backfills({ dag, extra }) {
  if (!extra.length) return empty("No backfills", dag.repeats ? "A backfill runs the Dag for a range of past intervals." : "Only a Dag with a repeating schedule can have one.");
  const headings = ["State", "From", "To", "Reprocess", "Progress", "Started", h("span.unseen", {}, "Actions")];
  return h("div.scroll", {}, table(headings, extra.map((each) => backfillRow(dag, each))));
}

function backfillRow(dag, { metadata, spec, status }) {
  const change = (text, changes) =>
    action(dag.may.changeBackfill, { onclick: () => attempt(send("PATCH", `${dagUrl(dag)}/backfills/${metadata.name}`, changes)) }, text);
  const counts = ["succeeded", "failed", "skipped"].filter((name) => status[name]).map((name) => `${status[name]} ${name}`);
  const done = status.succeeded + status.failed + status.skipped;
  return row(metadata.uid,
    badge(status.state),
    spec.fromDate.replace("T", " "),
    spec.toDate.replace("T", " "),
    spec.reprocessBehavior ?? "none",
    [h("div.line", {}, meter("Intervals done", done, status.total), `${done} of ${status.total ?? "?"}`), h("div.description", {}, status.message ?? counts.join(", "))],
    when(status.startDate),
    !status.endDate && h("div.line", {}, change(spec.paused ? "Resume" : "Pause", { paused: !spec.paused }), change("Cancel", { canceled: true })),
  );
}

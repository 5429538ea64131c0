// The list of Dags.

import { pauseSwitch } from "../actions/pause.js";
import { trigger } from "../actions/trigger.js";
import { get } from "../api.js";
import { h } from "../dom.js";
import { duration, secondsBetween, shortDate } from "../format.js";
import { dagLink, go, here, replace } from "../route.js";
import { action, badge, empty, icon, mark, pageButton, row, search, select, table, tabs, when } from "../widgets.js";

const PAGE = 50;
const TABS = { all: "All", running: "Running", failed: "Failed", paused: "Paused", invalid: "Invalid" };

export const title = () => "Dags";

export const load = ({ query }) => get("ui/dags", { ...query, limit: PAGE });

export function draw({ dags, counts, tags }, { query }, me) {
  const tab = query.tab ?? "all";
  const filter = (changes) => here({ ...changes, offset: null });
  const choices = (all, values) => [["", all], ...values.map((value) => [value, value])];
  const headings = ["On", "Dag", "Schedule", "Recent runs", "Latest run", "Next run", h("span.unseen", {}, "Actions")];
  return h("div.page", {},
    h("h1", {}, "Dags"),
    h("div.toolbar", {},
      tabs("Filter by state", Object.entries(TABS).map(([name, text]) =>
        [filter({ tab: name }), name === tab, text, h("span.count", {}, counts[name])]), "segments"),
      search("Search Dags", query.search, (text) => replace(filter({ search: text }))),
      select("Namespace", query.namespace ?? "", choices("All namespaces", me.namespaces), (namespace) => go(filter({ namespace }))),
      select("Tag", query.tag ?? "", choices("All tags", tags), (tag) => go(filter({ tag }))),
    ),
    h("div.card", {}, dags.length ? table(headings, dags.map((dag) => dagRow(dag, filter))) : nothing(me)),
    pager(Number(query.offset ?? 0), counts[tab]),
  );
}

function nothing(me) {
  if (me.namespaces.length) return empty("No Dag matches", h("a", { href: "#/" }, "Clear the filters"));
  return empty("No Dags to show", "Apply one with ", h("code", {}, "kubectl apply"), ", or ask for the kubedag-viewer role in a namespace that has some.");
}

function dagRow(dag, filter) {
  const latest = dag.recent.at(-1);
  return row(`${dag.namespace}/${dag.name}`,
    pauseSwitch(dag),
    [
      h("div.line", {},
        h("a.name", { href: dagLink(dag) }, dag.id),
        h("span.muted", {}, dag.namespace),
        dag.tags.map((tag) => h("a.tag", { href: filter({ tag }) }, tag))),
      dag.problem
        ? h("div.invalid", {}, mark("failed"), `Invalid: ${dag.problem}`)
        : h("div.description", {}, dag.description),
    ],
    dag.schedule ? h("code", { title: dag.timezone }, dag.schedule) : h("span.muted", {}, "manual"),
    recentRuns(dag),
    latest && h("a.line.quiet", { href: dagLink(dag, "grid", { run: latest.name }) }, badge(latest.state), when(latest.end ?? latest.start)),
    dag.paused ? h("span.muted", {}, "paused") : when(dag.nextRun),
    action(dag.may.trigger, { "aria-label": `Trigger ${dag.id}`, disabled: Boolean(dag.problem), onclick: () => trigger(dag) }, icon("play"), "Trigger"),
  );
}

function recentRuns(dag) {
  const run = ({ name, state, date, start, end }) => {
    const title = [state, shortDate(date), duration(secondsBetween(start, end))].filter(Boolean).join(" · ");
    return h("a.mark", { "data-state": state, href: dagLink(dag, "grid", { run: name }), title, "aria-label": title, tabindex: -1 });
  };
  return h("div.recent", {}, dag.recent.map(run));
}

function pager(offset, total) {
  return (total > PAGE || offset > 0) && h("div.toolbar.pager", {},
    h("span.muted", {}, `${offset + 1}–${Math.min(offset + PAGE, total)} of ${total}`),
    pageButton("Previous", offset - PAGE, offset > 0),
    pageButton("Next", offset + PAGE, offset + PAGE < total),
  );
}

// The URL is the UI's state: #/PATH?QUERY.

import { path, withQuery } from "./api.js";

export function current() {
  const [where, ...query] = location.hash.slice(1).split("?");
  return { path: where || "/", query: Object.fromEntries(new URLSearchParams(query.join("?"))) };
}

/** A link to this view, with some of its query changed. */
export function here(changes) {
  const route = current();
  return `#${withQuery(route.path, { ...route.query, ...changes })}`;
}

export function dagLink(dag, view = "grid", query = {}) {
  return `#${withQuery(path`/namespaces/${dag.namespace}/dags/${dag.name}/${view}`, query)}`;
}

/** The query that selects a run, a task in it, or one instance of a mapped task. */
export function selecting(run, task, index) {
  return { run, task, index: index >= 0 ? index : null, try: null };
}

export function go(link) {
  location.hash = link;
}

/** Like `go`, with no step in the browser's history. */
export function replace(link) {
  location.replace(link);
}

/** Asks for the page to be drawn again from the data that it has. */
export const redraw = () => dispatchEvent(new Event("redraw"));
/** Asks for the page's data to be loaded again. */
export const refresh = () => dispatchEvent(new Event("refresh"));

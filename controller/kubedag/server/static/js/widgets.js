// Small parts that several views use.

import { element, h } from "./dom.js";
import { count, date, relative } from "./format.js";
import { go, here } from "./route.js";

export const words = (state) => (state === "none" ? "not started" : state.replaceAll("_", " "));

export const icon = (name) => h(`span.icon.${name}`, { "aria-hidden": true });

/** A state's shape and colour, for where its name does not fit. */
export const mark = (state) => h("span.mark", { "data-state": state, role: "img", "aria-label": words(state) });

export function badge(state) {
  return h("span.badge", { "data-state": state }, h("span.mark", { "data-state": state }), words(state));
}

export const when = (moment) => moment && h("time", { datetime: moment, title: date(moment) }, relative(moment));

export const code = (value) => h("pre.code", { tabindex: 0 }, typeof value === "string" ? value : JSON.stringify(value, null, 2));

export const empty = (title, ...more) => h("div.empty", {}, h("strong", {}, title), h("p", {}, more));

export function notice(state, title, ...more) {
  return h("div.notice", { "data-state": state }, mark(state), h("div", {}, h("strong", {}, title), more));
}

export const problem = (message) => h("div", { role: "alert" }, notice("failed", message));

/** Names and values. Those without a value are left out. */
export function facts(pairs) {
  const known = Object.entries(pairs).filter(([, value]) => value || value === 0);
  return h("dl.facts", {}, known.map(([name, value]) => [h("dt", {}, name), h("dd", {}, value)]));
}

export function table(headings, rows) {
  const head = h("tr", {}, headings.map((heading) => h("th", { scope: "col" }, heading)));
  return h("table.list", {}, h("thead", {}, head), h("tbody", {}, rows));
}

export const row = (key, ...cells) => h("tr", { key }, cells.map((cell) => h("td", {}, cell)));

/** `choices` are [link, whether it is the current one, ...content]. */
export function tabs(label, choices, style = "tabs") {
  const tab = ([href, isCurrent, ...content]) => h("a", { href, "aria-current": isCurrent ? "page" : null }, content);
  return h(`nav.${style}`, { "aria-label": label }, choices.filter(Boolean).map(tab));
}

/** A button that is there but disabled, and says why, for someone whose role does not allow the act. */
export function action(allowed, props, ...content) {
  const refusal = allowed ? {} : { disabled: true, title: "Your role in this namespace does not allow this" };
  return h("button.button", { type: "button", ...props, ...refusal }, content);
}

export function iconButton(name, label, onclick) {
  return h("button.button.plain", { type: "button", "aria-label": label, title: label, onclick }, icon(name));
}

/** Goes to another page of a long list. */
export function pageButton(text, offset, possible) {
  return h("button.button", { disabled: !possible, onclick: () => go(here({ offset: Math.max(0, offset) || null })) }, text);
}

export const notShown = (amount) => amount > 0 && h("p.muted", {}, `${count(amount, "more instance")} not shown.`);

export function search(label, value, onChange) {
  const oninput = (event) => onChange(event.target.value);
  // While someone types, the URL follows the field and not the other way round.
  const typing = document.activeElement?.matches("input[type=search]") && document.activeElement.ariaLabel === label;
  const props = { type: "search", placeholder: label, "aria-label": label, oninput };
  return h("label.search", {}, icon("magnifier"), h("input", { ...props, value: typing ? document.activeElement.value : value }));
}

/** `options` are [value, text]. */
export function select(label, value, options, onChange) {
  const onchange = (event) => onChange(event.target.value);
  return h("select", { "aria-label": label, value, onchange }, options.map(([each, text]) => h("option", { value: each }, text)));
}

export function meter(label, done, total) {
  return h("progress", { "aria-label": label, max: total || 1, value: done });
}

export function toast(state, message) {
  const note = element(notice(state, message));
  document.getElementById("toasts").append(note);
  setTimeout(() => note.remove(), state === "failed" ? 10000 : 4000);
}

// The Dag's Python, if it carries it, and its manifest.

import { h } from "../dom.js";
import { dagLink, here } from "../route.js";

export function source({ dag, extra: { text, python, outdated } }, query) {
  const inPython = Boolean(python) && query.show !== "manifest";
  const line = (content) => {
    const [, key = "", rest] = inPython ? ["", "", content] : /^(\s*(?:- )?[\w.-]+:(?= |$))?(.*)$/s.exec(content);
    return h("span.source-line", {}, h("span.key", {}, key), `${rest}\n`);
  };
  return [
    h("div.toolbar", {},
      outdated ? ["The older version that the selected run uses.", h("a", { href: dagLink(dag, "source") }, "Show the latest")] : h("span.muted", {}, "The latest version"),
      python && h("a", { href: here({ show: inPython ? "manifest" : null }) }, inPython ? "Show the manifest" : "Show the Python")),
    h("pre.scroll.source", { tabindex: 0 }, (inPython ? python : text).trimEnd().split("\n").map(line)),
  ];
}

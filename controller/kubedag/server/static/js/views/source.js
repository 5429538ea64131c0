// The Dag's manifest.

import { h } from "../dom.js";
import { dagLink } from "../route.js";

export function source({ dag, extra: { text, outdated } }) {
  const line = (content) => {
    const [, key = "", rest] = /^(\s*(?:- )?[\w.-]+:(?= |$))?(.*)$/s.exec(content);
    return h("span.source-line", {}, h("span.key", {}, key), `${rest}\n`);
  };
  return [
    h("div.toolbar", {},
      outdated ? ["The older version that the selected run uses.", h("a", { href: dagLink(dag, "source") }, "Show the latest")] : h("span.muted", {}, "The latest version")),
    h("pre.scroll.source", { tabindex: 0 }, text.trimEnd().split("\n").map(line)),
  ];
}

// Every task that waits for a person.

import { answerForm } from "../actions/answer.js";
import { get } from "../api.js";
import { h } from "../dom.js";
import { instanceName } from "../format.js";
import { dagLink, selecting } from "../route.js";
import { empty, when } from "../widgets.js";

export const title = () => "Needs input";

export const load = () => get("ui/questions");

export function draw(questions) {
  return h("div.page.narrow", {},
    h("h1", {}, "Needs input"),
    questions.length ? questions.map(card) : h("div.card", {}, empty("Nothing is waiting for you", "Tasks that ask for an approval or for values appear here.")),
  );
}

function card(question) {
  const { dag, run, task, index, since } = question;
  return h("section.card.padded", { key: question.key },
    h("div.line.muted", {},
      h("a", { href: dagLink(dag, "grid", selecting(run, task, index)) }, `${dag.namespace} / ${dag.name} / ${instanceName(task, index)}`),
      when(since)),
    answerForm(question),
  );
}

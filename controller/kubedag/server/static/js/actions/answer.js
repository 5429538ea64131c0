// The form of a task that asks a person.

import { dagUrl, send } from "../api.js";
import { h } from "../dom.js";
import { action, toast } from "../widgets.js";
import { attempt, choice } from "./dialog.js";
import { paramFields, readParams } from "./params.js";

export function answerForm(question) {
  const { dag, run, task, index, attemptStart, subject, body, options, multiple, params, mayAnswer } = question;

  async function answer(form, submitter) {
    const chosen = new FormData(form, submitter).getAll("option");
    const spec = { dagRun: run, taskId: task, mapIndex: index, attemptStart, options: chosen, params: readParams(params, form.elements) };
    await send("POST", `${dagUrl(dag)}/answers`, spec);
    toast("success", `Answered ${chosen.join(", ")}.`);
  }

  function onsubmit(event) {
    event.preventDefault();
    // A second answer, as from a double click, would be refused.
    const form = event.target;
    if (form.ariaBusy) return;
    form.ariaBusy = "true";
    attempt(answer(form, event.submitter).catch((error) => {
      form.ariaBusy = null;
      throw error;
    }));
  }

  // Enter in a field would press the first button, and nobody should approve by accident.
  const onkeydown = (event) => {
    if (event.key === "Enter" && event.target.matches("input")) event.preventDefault();
  };
  const button = (option, position) =>
    action(mayAnswer, { type: "submit", name: "option", value: option, class: position ? null : "primary" }, option);
  return h("form.fields.grow", { key: question.key, onsubmit, onkeydown },
    h("div", {}, h("strong", {}, subject), body && h("p.prose", {}, body)),
    paramFields(params),
    multiple && h("fieldset", { "aria-label": "Options" }, options.map((option) => choice("checkbox", "option", option, { value: option }))),
    h("div.line.wrapping", {}, multiple ? action(mayAnswer, { type: "submit", class: "primary" }, "Answer") : options.map(button)),
  );
}

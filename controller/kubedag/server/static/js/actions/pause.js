import { dagUrl, send } from "../api.js";
import { action } from "../widgets.js";
import { attempt } from "./dialog.js";

export function pauseSwitch(dag) {
  const onclick = () => attempt(send("POST", `${dagUrl(dag)}/requests`, { dag: dag.name, action: dag.paused ? "unpause" : "pause" }));
  const title = dag.paused ? "Paused. Switch on" : "On. Pause";
  return action(dag.may.request, { class: "switch", role: "switch", "aria-checked": !dag.paused, "aria-label": `${dag.id} is on`, title, onclick });
}

// Signing in, with a token or with the ticket in a link from `kubedag ui`.

import { send } from "../api.js";
import { h } from "../dom.js";
import { current, refresh } from "../route.js";
import { problem } from "../widgets.js";

let refusal = null;

async function openSession(credentials) {
  refusal = await send("POST", "session", credentials).catch((error) => error.message);
}

export async function redeemTicket() {
  const { path, query } = current();
  if (path !== "/sign-in") return;
  history.replaceState(null, "", "#/");
  if (query.ticket) await openSession({ ticket: query.ticket });
}

async function onsubmit(event) {
  event.preventDefault();
  await openSession({ token: event.target.elements.token.value });
  refresh();
}

export function signIn() {
  return h("main.sign-in", { key: "sign-in" },
    h("form.card", { onsubmit },
      h("h1.brand", {}, h("img", { src: "static/logo.svg", alt: "" }), "Sign in to kubedag"),
      h("p", {}, "Run ", h("code", {}, "kubedag ui"), " to open this page signed in, or paste a Kubernetes token. ",
        "You can see and do what its RBAC roles allow."),
      h("label.field", {}, h("span", {}, "Token"),
        h("input", { name: "token", type: "password", required: true, autofocus: true, autocomplete: "off" }),
        h("small", {}, h("code", {}, "kubectl create token ACCOUNT -n NAMESPACE"), " prints one.")),
      h("button.button.primary", {}, "Sign in"),
      refusal && problem(refusal),
    ),
  );
}

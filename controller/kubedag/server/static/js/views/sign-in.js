// Signing in with a token.

import { send } from "../api.js";
import { h } from "../dom.js";
import { refresh } from "../route.js";
import { problem } from "../widgets.js";

let refusal = null;

async function onsubmit(event) {
  event.preventDefault();
  refusal = await send("POST", "session", { token: event.target.elements.token.value }).catch((error) => error.message);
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

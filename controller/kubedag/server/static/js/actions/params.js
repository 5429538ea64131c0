// A form made from params: [{name, default, schema, description}].

import { parse } from "../api.js";
import { h } from "../dom.js";
import { field, parseJson } from "./dialog.js";

// For each kind of param, its control and how to read it. `undefined` leaves the param to its default.
const KINDS = {
  choice: {
    control: ({ schema, default: given }, props) => h("select", { ...props, value: JSON.stringify(given) },
      (schema.enum ?? [null, true, false]).map((option) => h("option", { value: JSON.stringify(option) }, typeof option === "string" ? option : JSON.stringify(option)))),
    read: (input) => (input.value ? parse(input.value) : undefined),
  },
  boolean: {
    control: (param, { name }) => h("input", { name, type: "checkbox", checked: param.default === true }),
    read: (input) => input.checked,
  },
  number: {
    control: ({ schema, default: value }, props) =>
      h("input", { ...props, type: "number", value: value?.rawJSON ?? value, min: schema.minimum, max: schema.maximum, step: schema.type === "integer" ? 1 : "any" }),
    read: (input) => (/^-?[1-9]\d*$/.test(input.value) ? parse(input.value) : input.value ? input.valueAsNumber : undefined),
  },
  string: {
    control: ({ schema, default: value }, props) => value?.includes?.("\n")
      ? h("textarea", { ...props, value, rows: 3 })
      : h("input", { ...props, value, type: schema.format === "date" ? "date" : "text" }),
    read: (input, param) => (input.value || param.default != null ? input.value : undefined),
  },
  json: {
    control: (param, props) => h("textarea", { ...props, rows: 2, value: param.default == null ? "" : JSON.stringify(param.default), placeholder: "JSON" }),
    read: (input, param) => (input.value.trim() ? parseJson(param.name, input.value) : undefined),
  },
};

const typesOf = (param) => [param.schema.type ?? (param.default === null ? "null" : typeof param.default)].flat();

function kindOf(param) {
  const [type, ...others] = typesOf(param).filter((each) => each !== "null");
  // A checkbox has no way to stay unset.
  const unsetFlag = type === "boolean" && !others.length && param.default === null && typesOf(param).includes("null");
  if (param.schema.enum || unsetFlag) return KINDS.choice;
  return (!others.length && KINDS[type === "integer" ? "number" : type]) || KINDS.json;
}

export function paramFields(params) {
  return params.map((param, position) => {
    const required = param.default == null && !typesOf(param).includes("null");
    const control = kindOf(param).control(param, { name: `param-${position}`, required });
    return field(param.schema.title ?? param.name, control, param.description ?? param.schema.description);
  });
}

/** Only what was changed, so that a default stays the Dag's own. */
export function readParams(params, controls) {
  const values = params.map((param, position) => [param, kindOf(param).read(controls[`param-${position}`], param)]);
  const changed = values.filter(([param, value]) => value !== undefined && JSON.stringify(value) !== JSON.stringify(param.default));
  return Object.fromEntries(changed.map(([param, value]) => [param.name, value]));
}

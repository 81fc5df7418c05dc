// Form controls for a JSON Schema. Each gives `{element, read}`, and an untouched one reads as undefined.
// What has no control of its own is typed as JSON, and the server stays the judge of what is valid.

import { isRecord, parse } from "./api.js";
import { el, field, input, select, VERBATIM } from "./dom.js";

const MAX_DEPTH = 4;
const CODE = /^(code|command|content|source|file_text|old_str|new_str)$/;

export function schemaForm(root) {
  const schema = simplified(root, root);
  const { element, read } = group(schema, root, 0);
  const isOpen = !schema.properties || schema.additionalProperties || schema.patternProperties;
  if (!isOpen) return { element, read: () => read() ?? {} };
  const others = jsonObject("Other arguments", "A JSON object, for what has no field above.");
  element.append(others.element);
  return { element, read: () => ({ ...others.read(), ...read() }) };
}

/** Follows references, and sees through a union with null. */
function simplified(given, root, hops = 0) {
  if (!isRecord(given) || hops > 8) return {};
  const { $ref, anyOf, oneOf, allOf, ...schema } = given;
  const choices = (anyOf ?? oneOf ?? allOf ?? []).filter((choice) => choice?.type !== "null");
  const steps = $ref?.split("/").slice(1);
  const inner = steps ? steps.reduce((node, step) => node?.[step], root) : choices.length === 1 && choices[0];
  const types = [schema.type ?? []].flat().filter((type) => type !== "null");
  if (types.length === 1) schema.type = types[0];
  return { ...simplified(inner, root, hops + 1), ...schema };
}

function group(schema, root, depth) {
  const required = (name) => Array.isArray(schema.required) && schema.required.includes(name);
  const properties = Object.entries(schema.properties ?? {}).sort(([a], [b]) => required(b) - required(a));
  const members = properties.map(([name, property]) => {
    return { name, ...member(name, simplified(property, root), required(name), root, depth) };
  });
  function read() {
    const given = members.map(({ name, read }) => [name, read()]).filter(([, value]) => value !== undefined);
    return given.length ? Object.fromEntries(given) : undefined;
  }
  return {
    element: el(
      "div.fields",
      members.map(({ element }) => element),
    ),
    read,
  };
}

function member(name, schema, required, root, depth) {
  const label = [el("code", name), required && el("span.required", " required")];
  const description = typeof schema.description === "string" ? schema.description : "";
  if (isRecord(schema.properties) && Object.keys(schema.properties).length && depth < MAX_DEPTH) {
    const { element, read } = group(schema, root, depth + 1);
    const fieldset = el("fieldset", el("legend", label), el("small", description), element);
    return { element: fieldset, read: () => read() ?? (required ? {} : undefined) };
  }
  const { node, value, advice = "", blank } = control(name, schema, root);
  if (required) node.ariaRequired = "true";
  const hint = `${description} ${advice}`
    .trim()
    .split("`")
    .map((text, index) => (index % 2 ? el("code", text) : text));
  const absent = required && depth === 0 ? blank : undefined;
  return { element: field(label, node, hint), read: () => (node.value === "" ? absent : value(node.value)) };
}

const shown = (value) => (typeof value === "string" ? value : JSON.stringify(value));

const textarea = (attributes) => el("textarea", { rows: 1, ...VERBATIM, ...attributes });

function control(name, schema, root) {
  const placeholder = schema.default === null ? undefined : shown(schema.default);
  const options =
    schema.enum ?? ("const" in schema ? [schema.const] : schema.type === "boolean" && [true, false]);
  if (options) {
    const unset = ["", placeholder ? `${placeholder} (default)` : "Not set"];
    return {
      node: select([unset, ...options.map((option, index) => [index, shown(option)])]),
      value: (index) => options[index],
    };
  }
  if (schema.type === "string") {
    return { node: textarea({ placeholder, class: CODE.test(name) && "tall" }), value: String, blank: "" };
  }
  if (schema.type === "integer" || schema.type === "number") {
    const node = input({ type: "number", step: schema.type === "integer" ? 1 : "any", placeholder });
    return { node, value: (text) => (/^-?[1-9]\d*$/.test(text) ? parse(text) : Number(text)) };
  }
  if (schema.type === "array" && simplified(schema.items, root).type === "string") {
    return {
      node: textarea(),
      value: (text) => text.split("\n").filter(Boolean),
      advice: "One on each line.",
      blank: [],
    };
  }
  return {
    node: textarea({ placeholder }),
    value: (text) => fromJson(name, text),
    advice: 'As JSON, with text in "quotes".',
  };
}

function fromJson(name, text) {
  try {
    return parse(text);
  } catch (error) {
    throw new Error(`${name} is not valid JSON: ${error.message}`);
  }
}

export function jsonObject(label, hint) {
  const node = textarea({ placeholder: "{}" });
  function read() {
    const value = node.value.trim() ? fromJson(label, node.value) : {};
    if (!isRecord(value)) throw new Error(`${label} must be a JSON object, in braces.`);
    return value;
  }
  return { element: field(label, node, hint), node, read };
}

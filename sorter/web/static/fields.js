// Forms made from the station's own description of its settings.

import { field, h, number, select } from "./dom.js";

export const UNITS = [["_mm_s", "mm/s"], ["_mm2", "mm²"], ["_mm", "mm"], ["_ms", "ms"], ["_us", "µs"], ["_deg", "degrees"], ["_g", "g"], ["_percent", "%"], ["_px", "px"]];
const GATE_KEYS = ["gate", "gates", "reject_gate"];

// Each input is an element and `read`, which gives undefined for what is left as its default.
export function editor(schema, definitions, values = {}, { first, omit = [], gates = [], classes = [] } = {}) {
  const resolved = (part) => ({ ...definitions[part.$ref?.split("/").at(-1)], ...part });
  const inputs = Object.entries(resolved(schema).properties).filter(([key]) => !omit.includes(key)).map(([key, described]) => {
    const whole = resolved(described);
    const forms = (whole.anyOf ?? [whole]).map(resolved).filter((form) => form.type !== "null");
    const unit = key !== "mm_per_px" && UNITS.find(([end]) => key.endsWith(end))?.[1];
    const title = (described.title ?? key[0].toUpperCase() + key.slice(1).replaceAll("_", " ")) + (unit ? `, ${unit}` : "");
    const made = forms[0].properties
      ? group(title, editor(forms[0], definitions, values[key] ?? {}))
      : GATE_KEYS.includes(key) ? gateChoice(title, gates, values[key], key === "gates") : single(title, whole, forms, values[key], key === "class" && classes);
    if (described.description) made.element.append(h("small", {}, described.description));
    return { key, ...made };
  });
  const isFirst = ({ key }) => !first || first.includes(key);
  const grid = (some) => h("div", { className: "fields" }, some.map((input) => input.element));
  const rest = inputs.filter((input) => !isFirst(input));
  return {
    element: h("div", {}, grid(inputs.filter(isFirst)), rest.length > 0 && h("details", { open: rest.some(({ key }) => key in values) }, h("summary", {}, "More"), grid(rest))),
    read() {
      const kept = Object.entries(values).filter(([key]) => omit.includes(key));
      return Object.fromEntries([...kept, ...inputs.map(({ key, read }) => [key, read()]).filter(([, value]) => value !== undefined)]);
    },
  };
}

function group(title, inner) {
  const read = () => (Object.keys(inner.read()).length ? inner.read() : undefined);
  return { element: h("fieldset", {}, h("legend", {}, title), inner.element), read };
}

// In the order in which they were ticked, as servos act and boxes are filled in that order.
function gateChoice(title, gates, value, isList) {
  const chosen = new Set([value ?? []].flat());
  const box = (name) => {
    const onchange = (event) => (event.target.checked ? chosen.add(name) : chosen.delete(name));
    return h("label", { className: "tick" }, h("input", { type: "checkbox", checked: chosen.has(name), onchange }), name);
  };
  const read = () => (isList || chosen.size > 1 ? [...chosen] : ([...chosen][0] ?? null));
  return { element: h("fieldset", {}, h("legend", {}, title), [...new Set([...chosen, ...gates])].map(box)), read };
}

function single(title, whole, forms, value, offered) {
  const [{ type, enum: choices }] = forms;
  const unlessDefault = (typed) => (typed === whole.default && value === undefined ? undefined : typed);
  if (type === "boolean") {
    const box = h("input", { type: "checkbox", checked: value ?? whole.default });
    return { element: h("label", { className: "tick" }, box, title), read: () => unlessDefault(box.checked) };
  }
  if (choices) {
    const choice = select([...(whole.default ? [] : [["", "By itself"]]), ...choices.map((one) => [one, one.replaceAll("_", " ")])], value ?? whole.default ?? "");
    return { element: field(title, choice), read: () => unlessDefault(choice.value || undefined) };
  }
  const isList = forms.some((form) => form.type === "array");
  const shown = { value: [value ?? []].flat().join(" "), placeholder: whole.default ?? "" };
  const input = type === "string" || isList ? h("input", { ...shown, maxLength: 200 }) : number(shown);
  const read = () => {
    const text = input.value.trim();
    if (!text || type === "string") return text || undefined;
    const numbers = text.split(/,? +|;/).filter(Boolean).map(Number);
    if (numbers.some(Number.isNaN)) throw new Error(`${title} needs numbers such as 12.5, with spaces between them`);
    return type === "array" || numbers.length > 1 ? numbers : numbers[0];
  };
  return { element: field(title, input, offered), read };
}

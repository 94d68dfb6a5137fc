import { h } from "./dom.js";

export function tabs() {
  const tab = (hash, text) => h("a", { href: hash, ariaCurrent: location.hash === hash ? "page" : null }, text);
  return h("div", { className: "tabs wide" }, tab("#review", "History and search"), tab("#review/unknown", "Unknown items"));
}

import { tabs as links } from "./dom.js";

export const tabs = () => links(["#review", "History and search"], ["#review/unknown", "Unknown items"]);

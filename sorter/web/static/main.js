import { acting, command, fill, get, h, repeat } from "./dom.js";
import { live } from "./live.js";
import { reports } from "./reports.js";
import { review, unknown } from "./review.js";
import { setup } from "./setup.js";
import { teach } from "./teach.js";

const pages = { live, setup, teach, review, "review/unknown": unknown, reports };
const health = document.getElementById("health");
const pause = document.getElementById("pause");
let leaving = new AbortController();
let listeners = [];
let status;

function showStatus(latest) {
  status = latest;
  health.className = status.health;
  fill(health.firstChild, status.message, status.warnings.map((text) => h("small", {}, `Note: ${text}.`)));
  Object.assign(pause, { hidden: false, textContent: status.paused ? "Resume" : "Pause" });
  listeners.forEach((listener) => listener(status));
}

function showSilence() {
  health.className = "fault";
  fill(health.firstChild, "The station does not answer. What is shown may be out of date.");
}

async function open() {
  leaving.abort();
  const { signal } = (leaving = new AbortController());
  const name = Object.hasOwn(pages, location.hash.slice(1)) ? location.hash.slice(1) : "live";
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = name.startsWith(link.hash.slice(1)) ? "page" : null;
  }
  const own = [];
  const content = await pages[name]({ signal, onStatus: (listener) => own.push(listener) });
  if (signal.aborted) return;
  fill(document.querySelector("main"), content);
  listeners = own;
  if (status) showStatus(status);
}

pause.onclick = acting(async () => showStatus(await command(status.paused ? "resume" : "pause")));
onhashchange = acting(open);
acting(open)();
const askStatus = async () => showStatus(await get("/api/status", {}, 3000));
repeat(new AbortController().signal, 500, askStatus, showSilence);

// Questions that the page asks before it acts.

import { acting, button, command, fill, h, row } from "./dom.js";

// Resolves to true once `action` has gone through. While that fails, the dialog stays.
export function ask(title, content, okText, action = () => {}, ...moreButtons) {
  return new Promise((resolve) => {
    const dialog = h("dialog");
    const ok = h("button", { className: "main" }, okText);
    const done = () => dialog.close("done");
    const submit = acting(async () => {
      ok.disabled = true;
      try {
        if ((await action()) !== false) done();
      } finally {
        ok.disabled = false;
      }
    });
    const more = moreButtons.filter(Boolean).map(([text, other]) => button(text, async () => (await other()) !== false && done()));
    fill(dialog, h("form", { onsubmit: submit }, h("h2", {}, title), content, row(ok, button("Cancel", () => dialog.close()), more)));
    dialog.onclose = () => {
      document.body.append(document.getElementById("toast"));
      dialog.remove();
      resolve(dialog.returnValue === "done");
    };
    // The second tap of two must not answer it.
    dialog.style.pointerEvents = "none";
    setTimeout(() => (dialog.style.pointerEvents = ""), 400);
    document.body.appendChild(dialog).showModal();
  });
}

// A command that the station may answer with a question. False if the user backs out.
export async function questioned(name, values) {
  const { question } = await command(name, values);
  if (!question) return true;
  return ask("Is that right?", h("p", {}, question), "Yes, save it", () => command(name, { ...values, sure: true }));
}

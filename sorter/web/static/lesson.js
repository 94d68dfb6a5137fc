// Teaching a class from the items that pass. The lesson lives on the station.

import { ask } from "./dialogs.js";
import { acting, button, command, field, fill, form, get, h, hint, repeat, row } from "./dom.js";
import { thumbnail } from "./tiles.js";

export function lessonBox(signal, working, onTaught) {
  const box = h("div", { id: "lesson" });
  const [tiles, count, ticks] = [h("div", { className: "tiles" }), hint(), new Map()];
  let key, offered;
  let unsent = 0;
  let generation = 0; // an answer that was asked for before a tick says nothing of it

  const finish = async () => {
    const ids = [...ticks].filter(([, tick]) => tick.checked).map(([id]) => id);
    const { recipe } = await command("finish_lesson", { key, ids, activate: false });
    await onTaught(recipe.slice(0, recipe.lastIndexOf("@")));
  };
  const cancel = async () => {
    const end = async () => show(await command("cancel_lesson", { key }));
    await (ticks.size ? ask("Drop this lesson?", hint(`Its ${ticks.size} pictures are not kept.`), "Drop it", end) : end());
  };
  const label = h("input", { maxLength: 200, required: true });
  const start = async () => {
    generation++;
    show(await command("start_lesson", { label: label.value, recipe: working().name, force: false }));
    label.value = "";
  };
  const addTile = (id) => {
    const send = async () => {
      [unsent, generation] = [unsent + 1, generation + 1];
      await command("tick", { key, item: id, is_ticked: tick.checked }).finally(() => ([unsent, generation] = [unsent - 1, generation + 1]));
    };
    const tick = h("input", { type: "checkbox", onchange: acting(send) });
    ticks.set(id, tick);
    tiles.append(h("label", { className: "tile" }, thumbnail(`/lesson/${id}.png?key=${key}`, `Item ${id}`), tick));
  };
  const show = (lesson) => {
    const names = working().classes.map((one) => one.label);
    if (lesson.key !== key || (!key && offered !== String(names))) {
      [key, offered] = [lesson.key, String(names)];
      ticks.clear();
      fill(tiles);
      const running = () => [
        h("p", {}, "Show items of ", h("b", {}, lesson.label), " to the camera, one by one. Ten or more is best. They are for the recipe ", h("b", {}, lesson.recipe), "."),
        tiles,
        count,
        hint("Untick any that is the wrong thing, or badly cut out. Magenta is what was taken for belt."),
        row(button("Teach the ticked", finish, "main"), button("Cancel", cancel)),
      ];
      fill(box, key ? running() : form("Start", start, field("Class name", label, names)));
    }
    lesson.ids.filter((id) => !ticks.has(id)).forEach(addTile);
    ticks.forEach((tick, id) => (tick.checked = lesson.ticked.includes(id)));
    fill(count, `${lesson.ticked.length} of ${ticks.size} ticked. ${lesson.left_out ?? ""}`.trim());
  };
  repeat(signal, 400, async () => {
    const [asked, lesson] = [generation, await get("/api/lesson")];
    if (asked === generation && !unsent) show(lesson);
  });
  return box;
}

import { button, command, field, fill, get, h, hint, post, query, repeat, row, section, select, table, toast } from "./dom.js";
import { camera, feeder } from "./live.js";
import { strictnessBox } from "./strictness.js";
import { thumbnail, tickList } from "./tiles.js";

function lessonBox(signal, onReport) {
  const box = h("div");
  const [label, recipe] = [h("input", { maxLength: 200 }), h("input", { maxLength: 200, placeholder: "The one in force" })];
  let key, pictures;
  const finish = async () => {
    const values = { key, ids: pictures.ticked(), activate: false, recipe: recipe.value.trim() || null };
    await onReport(await command("finish_lesson", values));
  };
  const show = (lesson) => {
    if (lesson.key !== key) {
      [key, pictures] = [lesson.key, tickList()];
      const start = async () => show(await command("start_lesson", { label: label.value }));
      const cancel = async () => show(await command("cancel_lesson", { key }));
      const running = [
        h("p", {}, "Run items of ", h("b", {}, lesson.label), " past the camera, one by one. Ten or more is best."),
        pictures.element,
        hint("Untick any that is the wrong thing, or badly cut out. Magenta is what was taken for belt."),
        row(button("Teach the ticked", finish, "main"), button("Cancel", cancel)),
      ];
      fill(box, key ? running : row(field("Class name", label), field("Recipe", recipe), button("Start", start, "main")));
    }
    lesson.ids.forEach((id) => pictures.add(id, `/lesson/${id}.png?${key}`, lesson.whole_ids.includes(id)));
  };
  repeat(signal, 400, async () => show(await get("/api/lesson")));
  return box;
}

async function reportBox(report, isActive, { activate, onReport }) {
  const title = report.recipe;
  const { tried, changes } = isActive ? {} : await get("/api/recipes/preview", { title });
  const fate = (label, bin) => `${label ?? "reject"} (${bin ?? "end of the belt"})`;
  const changed = (c) => [thumbnail(`/items/${c.id}.png`, `Item ${c.id}`), fate(c.old_class, c.old_bin), fate(c.new_class, c.new_bin)];
  const remove = (what) => button("Remove", async () => onReport(await post("/api/recipes/remove", what)));
  return section(
    `Teaching report for ${title}`,
    h("p", {}, report.accuracy),
    report.advice.map((text) => hint(text)),
    table(["Class", "Pictures", ""], Object.entries(report.classes).map(([name, count]) => [name, count, isActive && remove({ classes: [name] })])),
    report.suspects.map((s) => row(h("span", {}, `Example ${s.example} of ${s.class} ${s.why}.`), isActive && remove({ examples: [s.example] }))),
    h("p", {}, h("a", { href: `/api/recipes/masks.png${query({ title })}`, target: "_blank" }, "See every mask")),
    !isActive && [
      h("details", {}, h("summary", {}, `${changes.length} of the last ${tried} items would change class or bin.`), table(["Item", "Now", "Then"], changes.map(changed))),
      row(button("Put in force", () => activate(title), "main")),
    ],
  );
}

function routingBox(active, machine, onReport) {
  const binOf = (route) => (route.gate ?? "the end of the belt") + (route.angle_deg == null ? "" : ` at ${route.angle_deg}°`);
  const choices = active.classes.map((name) => {
    const own = active.routes.filter((route) => route.class === name);
    const shown = own.length ? own : machine.routes.filter((route) => route.class === name);
    const now = shown.map(binOf).join(", ") || `no route: ${machine.reject_gate ?? "the end of the belt"}`;
    const gates = machine.gates.map((gate, i) => [i, gate.name]);
    const choice = select([["keep", `${now} (as now)`], ...gates, ["end", "the end of the belt"]]);
    const angle = h("input", { type: "number", value: 30, hidden: true, ariaLabel: "Angle" });
    choice.onchange = () => (angle.hidden = machine.gates[choice.value]?.kind !== "servo");
    const chosen = () => ({ class: name, gate: machine.gates[choice.value]?.name ?? null, angle_deg: angle.hidden ? null : angle.value });
    return { element: row(field(name, choice), angle), routes: () => (choice.value === "keep" ? own : [chosen()]) };
  });
  const strictness = h("input", { type: "range", min: -5, max: 5, step: 0.5, value: active.strictness });
  const save = async () => {
    onReport(await post("/api/recipes/options", { routes: choices.flatMap((c) => c.routes()), strictness: strictness.value }));
  };
  return section("Where each class goes", choices.map((c) => c.element), row(field("Strictness: right rejects more", strictness), button("Review the change", save)));
}

export async function teach({ signal }) {
  const machine = await get("/api/machine");
  const [report, recipes] = [h("div", { id: "report" }), h("div", { className: "stack" })];
  const onReport = async (fields, isActive = false) => {
    fill(report, await reportBox(fields, isActive, { activate, onReport }));
    showRecipes(await get("/api/recipes"));
    report.scrollIntoView({ block: "nearest" });
  };
  const changeTo = (listing) => {
    showRecipes(listing);
    fill(report);
    toast(`${listing.active.title} is in force.`);
  };
  const activate = async (title) => changeTo(await post("/api/recipes/use", { title }));
  const showRecipes = ({ versions, active }) => {
    const open = (v) => button("Report", async () => onReport(await get("/api/recipes/report", { title: v.title }), v.is_active));
    const line = (v) => [v.is_active ? h("b", {}, `${v.title}, in force`) : v.title, v.note, open(v)];
    const rollBack = button("Roll back", async () => changeTo(await post("/api/recipes/rollback")));
    const shown = versions.filter((v, i) => i < 8 || v.is_active || versions.findIndex((w) => w.name === v.name) === i);
    fill(
      recipes,
      active && routingBox(active, machine, onReport),
      active && strictnessBox(active, onReport),
      section("Recipes", versions.length ? table(["Version", "Change", ""], shown.map(line)) : hint("Nothing is taught yet."), active && row(rollBack)),
    );
  };
  showRecipes(await get("/api/recipes"));
  return [
    section("Teach a class", camera(signal), feeder(machine), lessonBox(signal, onReport)),
    h("div", { className: "stack" }, report, recipes),
  ];
}

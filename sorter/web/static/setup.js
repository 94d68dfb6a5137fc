import { button, command, field, fill, get, h, hint, number, percent, post, repeat, row, section, table, toast } from "./dom.js";
import { camera, feeder } from "./live.js";

function regionEditor(frame, onStatus) {
  const inputs = ["X", "Y", "Width", "Height"].map((name) => [name, number({ step: 1, min: 0 })]);
  const values = () => inputs.map(([, input]) => Number(input.value));
  const outline = frame.appendChild(h("div", { className: "region" }));
  let size, start;
  const set = (box) => {
    box.forEach((value, i) => (inputs[i][1].value = Math.round(value)));
    const [left, top, width, height] = box.map((value, i) => `${(100 * value) / size[i % 2]}%`);
    Object.assign(outline.style, { left, top, width, height });
  };
  const point = (event) => {
    const { left, top, width, height } = frame.getBoundingClientRect();
    const shares = [(event.clientX - left) / width, (event.clientY - top) / height];
    return shares.map((share, i) => Math.round(size[i] * Math.min(1, Math.max(0, share))));
  };
  onStatus((status) => {
    if (size || !status.region) return;
    size = status.frame_size_px;
    set(status.region);
  });
  frame.classList.add("drawable");
  frame.onpointerdown = (event) => {
    frame.setPointerCapture(event.pointerId);
    start = size && point(event);
  };
  frame.onpointerup = frame.onpointercancel = () => (start = null);
  frame.onpointermove = (event) => {
    if (!start) return;
    const end = point(event);
    set([...start.map((s, i) => Math.min(s, end[i])), ...start.map((s, i) => Math.abs(s - end[i]))]);
  };
  inputs.forEach(([, input]) => (input.onchange = () => set(values())));
  const save = () => command("set_region", { box: values() }).then(() => toast("The region is saved."));
  return [
    hint("Drag round the belt. Items are counted at the middle. Clipped pixels show magenta."),
    row(inputs.map(([name, input]) => field(name, input))),
    row(button("Save region", save, "main"), button("Whole picture", () => set([0, 0, ...size]))),
  ];
}

function pictureAids(signal) {
  const readings = h("div", {}, hint("Measuring"));
  let best = 0;
  repeat(signal, 300, async () => {
    const { level, clipped, flicker, sharpness, blur_px: blur, problems } = await command("check_picture");
    best = Math.max(best, sharpness);
    const cells = [level.toFixed(0), percent(clipped), percent(flicker), blur ? `${blur.toFixed(1)} px` : "?"];
    fill(
      readings,
      field(`Focus ${sharpness.toFixed(1)}, best so far ${best.toFixed(1)}`, h("meter", { max: best, value: sharpness })),
      table(["Level", "Clipped", "Flicker", "Blur"], [cells]),
      problems.length ? problems.map((text) => h("p", { className: "warning" }, text)) : hint("The picture is good."),
    );
  });
  return section(
    "Focus, exposure and belt",
    readings,
    hint("Turn the lens for the highest focus, with an item at rest in view."),
    row(
      button("Settle the camera again", () => command("settle_camera").then(() => toast("The camera has settled."))),
      button("Learn the belt again", () => command("relearn_belt").then(() => toast("The belt is learnt anew."))),
    ),
    hint("Changes of light are measured against the belt in the recipe. After replacing the belt, pause, and under the usual light:"),
    row(button("Keep this belt with the recipe", () => command("new_belt").then(() => toast("Saved as a new version.")))),
  );
}

function calibration(first) {
  const box = h("div", { className: "stack" });
  const run = (name, values) => async () => {
    await command(name, values());
    show(await get("/api/machine"));
    toast("Saved.");
  };
  const gateSteps = ({ name: gate, kind, pin, distance_mm: distance, lag_ms: lag }) => {
    const [behind, angle] = [number(), number({ value: 30 })];
    const fire = () => command("test_fire", { gate, angle_deg: kind === "servo" ? angle.value : null });
    return h(
      "details",
      {},
      h("summary", {}, h("b", {}, gate), ` pin ${pin}, ${distance} mm, lag ${lag} ms`),
      row(kind === "servo" && field("Angle", angle), button("Test-fire", () => fire().then(() => toast("Fired.")))),
      hint("Run one item past the camera, and stop the belt with it at the middle of this gate."),
      row(button("It is at the gate now", run("calibrate_distance", () => ({ gate })))),
      hint("Sort a few, and watch where the gate hits them. Ahead of the middle is negative."),
      row(field("Hits behind the middle by, mm", behind), button("Correct the lag", run("calibrate_lag", () => ({ gate, behind_mm: behind.value })))),
    );
  };
  const show = (machine) => {
    const length = number({ min: 0 });
    fill(
      box,
      section(
        "Scale",
        hint(machine.mm_per_px ? `One pixel is ${machine.mm_per_px} mm. ` : "", "Pause, then run one item past the camera."),
        row(field("Its length, mm", length), button("Set the scale", run("calibrate_scale", () => ({ length_mm: length.value })))),
      ),
      section("Gates", hint(machine.gates.length ? "Pause first, and keep hands clear." : "Add gates in the settings file."), machine.gates.map(gateSteps)),
    );
  };
  show(first);
  return box;
}

export async function setup({ signal, onStatus }) {
  const [machine, { has_password: hasPassword }] = await Promise.all([get("/api/machine"), get("/api/login")]);
  const frame = camera(signal, true);
  const access = hasPassword
    ? button("Log out", () => post("/api/logout").then(() => (location.href = "/login")))
    : hint("Only this machine can open the console. To use a phone, run ", h("code", {}, "sorter password"), ".");
  return [
    h("div", { className: "stack" }, section("Region", frame, regionEditor(frame, onStatus), feeder(machine)), section("Access", access)),
    h("div", { className: "stack" }, pictureAids(signal), calibration(machine)),
  ];
}

// Judging the mark by eye: flip between an original and its copy, starting where the mark is worst.

import { button, fill, h, iconButton, modal } from "./dom.js";
import { call } from "./server.js";

const FIRST_ZOOM = 2;
const ZOOMS = [1 / 16, 1 / 8, 1 / 4, 1 / 2, 1, 2, 3, 4, 8, 16];
const PAN_PX = 80;
const MAP_PX = 132;
const HELP =
  "Click or Space: flip · Drag or arrows: move · + −: zoom · W: worst spot · F: whole · N, P: next, previous";

async function loaded(src) {
  const image = h("img", { src });
  await image.decode().catch(() => {
    throw new Error("This picture is too large for the browser. Compare it in your own editor.");
  });
  return image;
}

/** Open the viewer on `pictures[index]`. Each has a `name` and what `compare` needs, as `pair`. */
export function compare(pictures, index) {
  let shown = null;
  let side = "after";
  let zoom = FIRST_ZOOM; // device pixels for each pixel of the picture
  let centre = [0, 0];
  let drag = null;
  const canvas = h("canvas", { tabIndex: 0, role: "img", "aria-label": HELP });
  const [title, message, zoomLabel] = [h("h2"), h("p.message", { role: "status" }), h("output")];
  const sides = {
    before: button("Original", () => flip("before")),
    after: button("Protected", () => flip("after")),
  };

  function draw() {
    const [width, height] = [canvas.clientWidth, canvas.clientHeight].map((v) =>
      Math.round(v * devicePixelRatio),
    );
    const pen = Object.assign(canvas, { width, height }).getContext("2d");
    for (const name in sides) sides[name].ariaPressed = name === side;
    if (!shown) return;
    fill(zoomLabel, `${Math.round(zoom * 100)}%`);
    const image = shown[side];
    const half = [width / 2 / zoom, height / 2 / zoom];
    centre = [image.width, image.height].map((size, axis) =>
      size <= 2 * half[axis]
        ? size / 2
        : Math.min(Math.max(centre[axis], half[axis]), size - half[axis]),
    );
    const [left, top] = centre.map((v, axis) => Math.round((half[axis] - v) * zoom));
    Object.assign(pen, { imageSmoothingEnabled: zoom < 1, imageSmoothingQuality: "high" });
    pen.drawImage(image, left, top, image.width * zoom, image.height * zoom);
    if (left < -1 || top < -1 || image.width * zoom > width + 1 || image.height * zoom > height + 1)
      drawMap(pen, half);
  }

  /** The whole picture in a corner, with a frame around the part in view. */
  function drawMap(pen, half) {
    const { width, height } = shown.before;
    const scale = (MAP_PX * devicePixelRatio) / Math.max(width, height);
    pen.translate(16, canvas.height - height * scale - 16);
    Object.assign(pen, {
      imageSmoothingEnabled: true,
      strokeStyle: "#fff",
      lineWidth: 2 * devicePixelRatio,
    });
    pen.strokeRect(0, 0, width * scale, height * scale);
    pen.drawImage(shown.before, 0, 0, width * scale, height * scale);
    const size = [Math.min(2 * half[0], width), Math.min(2 * half[1], height)];
    pen.strokeStyle = "#d9532c";
    pen.strokeRect(
      ...[centre[0] - size[0] / 2, centre[1] - size[1] / 2, ...size].map((v) => v * scale),
    );
  }

  function flip(to = side === "after" ? "before" : "after") {
    side = to;
    draw();
  }

  function look(newZoom, at = centre) {
    [zoom, centre] = [newZoom ?? zoom, at];
    draw();
  }

  const closer = () => look(ZOOMS.find((z) => z > zoom));
  const farther = () => look(ZOOMS.findLast((z) => z < zoom));
  const pan = (x, y) =>
    look(
      zoom,
      [x, y].map((v, axis) => centre[axis] + (v * devicePixelRatio) / zoom),
    );
  const worst = () => shown && look(FIRST_ZOOM, shown.spot);
  const whole = () =>
    shown &&
    look(Math.min(canvas.width / shown.before.width, canvas.height / shown.before.height, 1));

  async function turn(by) {
    const wanted = (index = (index + by + pictures.length) % pictures.length);
    shown = null;
    fill(title, h("bdi", pictures[index].name), h("small", `${index + 1} of ${pictures.length}`));
    fill(message, "Opening…");
    draw();
    try {
      const pair = await call("compare", pictures[index].pair);
      const [before, after] = await Promise.all([pair.before, pair.after].map(loaded));
      if (wanted !== index) return;
      shown = { before, after, spot: pair.spot };
      fill(message);
      worst();
    } catch (error) {
      if (wanted === index) fill(message, error.message);
    }
  }

  const keys = {
    " ": () => flip(),
    "+": closer,
    "=": closer,
    "-": farther,
    w: worst,
    f: whole,
    n: () => turn(1),
    p: () => turn(-1),
    arrowleft: () => pan(-PAN_PX, 0),
    arrowright: () => pan(PAN_PX, 0),
    arrowup: () => pan(0, -PAN_PX),
    arrowdown: () => pan(0, PAN_PX),
  };

  function onkeydown(event) {
    const act = keys[event.key.toLowerCase()];
    const pressesButton = event.key === " " && event.target.matches("button");
    if (!act || pressesButton || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    act();
  }

  canvas.onpointerdown = (event) => {
    canvas.setPointerCapture(event.pointerId);
    drag = { x: event.x, y: event.y, distance: 0 };
  };
  canvas.onpointermove = ({ x, y }) => {
    if (!drag) return;
    pan(drag.x - x, drag.y - y);
    drag = { x, y, distance: drag.distance + Math.hypot(drag.x - x, drag.y - y) };
  };
  canvas.onlostpointercapture = () => {
    if (drag?.distance < 6) flip(); // a pen never taps quite still
    drag = null;
  };
  canvas.onwheel = (event) => {
    event.preventDefault();
    look(Math.min(Math.max(zoom * 2 ** (-event.deltaY / 400), ZOOMS[0]), ZOOMS.at(-1)));
  };

  const dialog = h(
    "dialog.viewer",
    { "aria-label": "Before and after", onkeydown },
    h(
      "div.bar",
      h(
        "div.row",
        iconButton("left", "Previous", () => turn(-1)),
        iconButton("right", "Next", () => turn(1)),
        title,
      ),
      h("div.segments", sides.before, sides.after),
      h(
        "div.row",
        button("Worst spot", worst),
        button("Whole", whole),
        h("button.icon", { "aria-label": "Zoom out", onclick: farther }, "−"),
        zoomLabel,
        h("button.icon", { "aria-label": "Zoom in", onclick: closer }, "+"),
        iconButton("close", "Close", () => dialog.close()),
      ),
    ),
    h("div.stage", canvas, message),
    h("small", HELP),
  );
  dialog.addEventListener("click", (event) => event.detail && canvas.focus()); // so that Space flips
  modal(dialog);
  new ResizeObserver(draw).observe(canvas);
  canvas.focus();
  turn(0);
}

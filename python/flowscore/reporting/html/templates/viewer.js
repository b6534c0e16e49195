for (const viewer of document.querySelectorAll(".viewer")) {
  const all = (selector, within = viewer) => [...within.querySelectorAll(selector)];
  const clamp = (value, low, high) => Math.min(high, Math.max(low, value));
  const turned = (place, step, length) => (place + step + length) % length;
  const [shots, frameButtons] = [all(".shot"), all("[data-of]")];
  // x and y are the point that stays in place under the zoom, from 0 to 1.
  const state = { shot: 0, method: "", layer: "Flow", zoom: 1, x: 0.5, y: 0.5 };
  const methods = () => all("button[data-method]:enabled", shots[state.shot]).map((button) => button.dataset.method);

  function show(change) {
    Object.assign(state, "shot" in change && { zoom: 1, x: 0.5, y: 0.5 }, change);
    Object.assign(state, { zoom: clamp(state.zoom, 1, 16), x: clamp(state.x, 0, 1), y: clamp(state.y, 0, 1) });
    if (!methods().includes(state.method)) state.method = methods()[0] ?? "";
    const set = frameButtons[state.shot].dataset.of;
    const press = (selector, isOn) => all(selector).forEach((one, at) => one.setAttribute("aria-pressed", isOn(one.dataset, at)));
    press("[data-set]", (data) => data.set === set);
    press("[data-of]", (_, at) => at === state.shot);
    press("button[data-method]", (data) => data.method === state.method);
    press("button[data-layer]", (data) => data.layer === state.layer);
    frameButtons.forEach((button) => (button.hidden = button.dataset.of !== set));
    shots.forEach((shot, at) => (shot.hidden = at !== state.shot));
    for (const picture of all(".stage img")) {
      picture.hidden = picture.dataset.method !== state.method || picture.dataset.layer !== state.layer;
    }
    for (const label of all(".stage span", shots[state.shot])) label.textContent = `${state.method}: ${state.layer.toLowerCase()}`;
    viewer.style.cssText = `--zoom: ${state.zoom}; --at: ${100 * state.x}% ${100 * state.y}%`;
    viewer.classList.toggle("zoomed", state.zoom > 1);
  }

  viewer.addEventListener("click", ({ target }) => {
    const button = target.closest("button");
    const { set, of, method, layer, zoom } = button?.dataset ?? {};
    if (set) show({ shot: frameButtons.findIndex((one) => one.dataset.of === set) });
    else if (of) show({ shot: frameButtons.indexOf(button) });
    else if (zoom) show({ zoom: state.zoom * zoom });
    else if (button) show(layer ? { layer } : { method });
  });

  viewer.addEventListener("keydown", (event) => {
    const [across, down] = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key] ?? [0, 0];
    const factor = { "+": 2, "=": 2, "-": 0.5 }[event.key];
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (factor) show({ zoom: state.zoom * factor });
    else if (event.key.toLowerCase() === "e") show({ layer: state.layer === "Flow" ? "Error" : "Flow" });
    else if (!across && !down) return;
    else if (event.shiftKey) show({ x: state.x + across / 4 / state.zoom, y: state.y + down / 4 / state.zoom });
    else if (across) show({ method: methods()[turned(methods().indexOf(state.method), across, methods().length)] });
    else show({ shot: turned(state.shot, down, shots.length) });
    // The button that had the focus may be hidden now.
    viewer.focus({ preventScroll: true });
    event.preventDefault();
  });

  for (const pane of all(".pane")) {
    let start;
    pane.addEventListener("pointerdown", (event) => {
      start = event.button ? undefined : { ...state, left: event.clientX, top: event.clientY, moved: false };
      pane.setPointerCapture(event.pointerId);
    });
    pane.addEventListener("pointermove", (event) => {
      if (!start) return;
      const [dx, dy, beyond] = [event.clientX - start.left, event.clientY - start.top, state.zoom - 1];
      start.moved ||= Math.hypot(dx, dy) > 4;
      if (beyond) show({ x: start.x - dx / pane.clientWidth / beyond, y: start.y - dy / pane.clientHeight / beyond });
    });
    pane.addEventListener("pointerup", (event) => {
      const { left, top, width, height } = pane.getBoundingClientRect();
      const [x, y] = [(event.clientX - left) / width, (event.clientY - top) / height];
      if (start && !start.moved) show({ zoom: state.zoom > 1 ? 1 : 4, x, y });
    });
    pane.addEventListener("lostpointercapture", () => (start = undefined));
  }
  show({});
}

// Figures that are not ranked have no data-value, and stay at the bottom either way.
for (const button of document.querySelectorAll(".sortable button")) {
  button.addEventListener("click", () => {
    const heading = button.parentElement;
    const body = heading.closest("table").tBodies[0];
    const turned = { ascending: "descending", descending: "ascending" }[heading.getAttribute("aria-sort")];
    const order = turned ?? heading.dataset.first ?? "ascending";
    const sign = order === "ascending" ? 1 : -1;
    for (const other of heading.parentElement.cells) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", order);

    const compare = (a, b) => {
      if (heading.cellIndex === 0) return sign * a.textContent.localeCompare(b.textContent, "en", { numeric: true });
      const [x, y] = [a.dataset.value, b.dataset.value];
      return x && y ? sign * (x - y) : !x - !y;
    };
    body.append(...[...body.rows].sort((a, b) => compare(a.cells[heading.cellIndex], b.cells[heading.cellIndex])));
  });
}

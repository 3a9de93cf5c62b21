// Lets any figure be enlarged. A table that lacks room is set tighter, or on a phone as a card for each row.
// There it also closes the page's contents once a heading is chosen.
addEventListener("DOMContentLoaded", () => {
  const dialog = document.body.appendChild(document.createElement("dialog"));
  const [close, large] = ["button", "img"].map((tag) => dialog.appendChild(document.createElement(tag)));
  dialog.className = "xd-enlarged";
  dialog.setAttribute("aria-label", "Enlarged figure");
  dialog.onclick = () => dialog.close();
  close.textContent = "Close";
  large.remove(); // until it has a picture

  for (const frame of document.querySelectorAll(".xd-picture")) {
    const { src, alt } = frame.querySelector("img");
    Object.assign(frame, { tabIndex: 0, role: "button", title: "Enlarge" });
    frame.onclick = () => {
      dialog.append(Object.assign(large, { src, alt }));
      dialog.showModal();
    };
    frame.onkeydown = (event) => {
      if (event.key !== "Enter" && event.key !== " ") return;
      event.preventDefault();
      frame.click();
    };
  }

  const tables = [...document.querySelectorAll(".xd-table table, article table.table")].filter((table) => table.tHead);
  for (const table of tables) {
    for (const cell of table.querySelectorAll("td")) {
      cell.dataset.header = table.rows[0].cells[cell.cellIndex].textContent.trim();
      cell.classList.toggle("xd-long", cell.textContent.length > 40);
    }
  }
  const overflows = (table) => Math.max(table.offsetWidth, table.scrollWidth) > table.parentNode.clientWidth + 1;
  const lacksRoom = (table) =>
    overflows(table) || [...table.querySelectorAll(".xd-long")].some((cell) => cell.offsetWidth < 190);
  const fit = () => {
    for (const table of tables) {
      table.classList.remove("xd-cards", "xd-tight");
      table.classList.toggle("xd-tight", innerWidth > 540 && overflows(table));
      table.classList.toggle("xd-cards", innerWidth <= 540 && lacksRoom(table));
    }
  };
  addEventListener("resize", fit);
  fit();

  // Before the browser follows the link: a dialog that closes later would take the focus, and the view, back.
  const closeContents = ({ target }) => target.closest("dialog a[href^='#']")?.closest("dialog").close();
  document.addEventListener("click", closeContents, { capture: true });
});

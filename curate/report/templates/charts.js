(async () => {
  const packed = Uint8Array.from(atob(document.getElementById("library").textContent), (c) => c.charCodeAt(0));
  const unpacked = new Blob([packed]).stream().pipeThrough(new DecompressionStream("gzip"));
  const library = document.createElement("script");
  library.textContent = await new Response(unpacked).text();
  document.head.append(library);

  const axis = { gridcolor: "#edf0f4", linecolor: "#c3c9d4", zeroline: false, automargin: true, title: { standoff: 6 } };
  const layout = {
    font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: "#4b5462" },
    margin: { l: 8, r: 12, t: 22, b: 8 },
    legend: { orientation: "h", yref: "container", y: 0, yanchor: "bottom" },
    xaxis: axis,
    yaxis: axis,
  };
  // A chart in a closed section has no width yet, and is drawn when that opens.
  const draw = async () => {
    for (const element of document.querySelectorAll(".chart:not(.drawn)")) {
      if (element.closest("details:not([open])")) continue;
      const figure = JSON.parse(element.dataset.figure);
      element.classList.add("drawn");
      if (figure.layout.height) element.style.height = `${figure.layout.height}px`;
      const options = { displayModeBar: false, responsive: true };
      await Plotly.newPlot(element, figure.data, { ...figure.layout, template: { layout } }, options);
    }
    document.body.dataset.ready = "true";
  };
  document.addEventListener("toggle", draw, true);
  await draw();
})();

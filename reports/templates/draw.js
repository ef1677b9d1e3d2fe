// Draws the charts in reading order, and yields after each so that the page answers meanwhile.
(async () => {
  const figures = JSON.parse(document.getElementById("figures").textContent);
  const places = document.querySelectorAll(".chart");
  const config = {
    responsive: true,
    displaylogo: false,
    showSendToCloud: false,
    modeBarButtonsToRemove: ["select2d", "lasso2d"],
  };
  places.forEach((place, index) => (place.style.height = `${figures[index].layout.height}px`));
  for (const [index, figure] of figures.entries()) {
    await Plotly.newPlot(places[index], { ...figure, config });
    await new Promise((resume) => setTimeout(resume));
  }
  document.body.dataset.drawn = figures.length;
})();

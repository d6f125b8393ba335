// Fills each view from the rows that stand in it, from the top of the page down.

const VIEWS = {
  chart: drawChart,
  load: showLoad,
  zones: showZones,
  patterns: showPatterns,
  compliance: showCompliance,
  days: showDays,
  places: showPlaces,
  differences: showDifferences,
};

for (const root of document.querySelectorAll("[data-view]")) {
  try {
    VIEWS[root.dataset.view](root, JSON.parse(root.querySelector("script").textContent));
  } catch (error) {
    // One view that fails leaves the others standing.
    reportError(error);
  }
}
inTurn(() => {});

let unfolded = [];
addEventListener("beforeprint", () => {
  unfolded = [...document.querySelectorAll("details:not([open])")];
  unfolded.forEach((details) => (details.open = true));
});
addEventListener("afterprint", () => unfolded.forEach((details) => (details.open = false)));

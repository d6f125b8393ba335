// Flows between locations or zones, as a list and as arrows. `ends` gives the two of a flow, and
// `amount` its size in words.

const LISTED_FLOWS = 5;

function flowText(flow, ends, amount, nameOf) {
  return `${ends(flow).map(nameOf).join(" → ")}: ${amount(flow)}`;
}

function fillFlows(list, flows, ends, amount) {
  const item = (flow) => element("li", { title: flowText(flow, ends, amount, labelOfNamed) }, flowText(flow, ends, amount, ({ name }) => name));
  list.replaceChildren(...(flows.length ? flows.slice(0, LISTED_FLOWS).map(item) : [element("li", {}, "Nobody moved.")]));
}

/** `share` gives a flow's size as a share of the largest at any hour. */
function flowLines(flows, ends, amount, share) {
  return flows.filter((flow) => ends(flow).every(hasPosition)).map((flow) => ({
    points: ends(flow).map(({ latitude, longitude }) => ({ latitude, longitude })),
    isFlow: true,
    stroke: "#d55e00",
    strokeWidth: 0.8 + 4 * share(flow),
    tooltip: flowText(flow, ends, amount, labelOfNamed),
  }));
}
